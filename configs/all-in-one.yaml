# Every method at once, for Chinese: words, knowledge masking, graph fusion and ERNIE 2.0's tasks.
corpus:
  words: 20000
model:
  task_embeddings: true
fusion:
  layers: released
  transe: {epochs: 30}
  text_share: 0.25
masking:
  strategy: knowledge
objectives:
  mlm: 1.0
  dea: 0.1
  token-document: 1.0
  reordering: 1.0
  distance: 1.0
  discourse: 1.0
  weak-relevance: 1.0
schedule:
  kind: continual
