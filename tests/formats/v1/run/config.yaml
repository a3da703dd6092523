variant: all-in-one
base: base
scratch: null
from_run: null
corpus:
  paths:
  - corpus.txt
  names: null
  graph: triples.tsv
  titles: null
  language: en
  header: null
  linker: evidence
  spacy: null
  tags: null
  segmenter: jieba
  encoding: utf-8
  names_encoding: null
  text_field: text
  documents: null
  spans: true
  holdout: 0.05
  vocabulary_size: 16000
  words: 20
  words_from: corpus
model:
  task_embeddings: true
  relative_positions: false
fusion:
  layers: released
  width: null
  heads: null
  vectors: null
  transe:
    epochs: 1
    dim: 4
  candidates: step
  min_entities: 0
  text_share: 0.25
masking:
  strategy: knowledge
  options: {}
  rate: 0.15
  per_token: false
objectives:
  mlm: 1.0
  dea: 0.1
  token-document: 1.0
  reordering: 1.0
  distance: 1.0
  discourse: 1.0
  weak-relevance: 1.0
optional:
- mlm
- dea
- token-document
- reordering
- distance
- discourse
- weak-relevance
tasks:
  relevance: null
  relevance_order: null
  discourse: null
  dialogues: null
  reordering_segments: 3
schedule:
  kind: continual
  replay: null
  budgets: {}
stages:
- share: 1.0
  strategy: null
  steps: {}
training:
  steps: 6
  batch_tokens: 64
  max_length: 64
  lr: 0.00011
  optimizer: adamw
  warmup: 0.1
  weight_decay: 0.01
  clip: 1.0
  dropout: null
  head_steps: 1
  validation_tokens: 8192
  seed: 0
runtime:
  device: cpu
  precision: fp32
  kernels: true
  recompute: null
  micro_batch_tokens: null
  workers: null
  cluster: null
  log_every: 10
  validate_every: null
  save_every: null
  trackers: []
