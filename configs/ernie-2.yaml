# Baidu ERNIE 2.0 (Sun et al. 2020): each stage adds a task, in this order, and replays the earlier ones.
model:
  task_embeddings: true
masking:
  strategy: knowledge
objectives:
  mlm: 1.0
  capitalization: 1.0
  token-document: 1.0
  reordering: 1.0
  distance: 1.0
  discourse: 1.0
  weak-relevance: 1.0
schedule:
  kind: continual
