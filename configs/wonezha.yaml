# WoNEZHA: WoBERT with NEZHA's relative positions (Wei et al. 2019). A BERT base loses its absolute ones.
corpus:
  words: 20000
model:
  relative_positions: true
masking:
  strategy: basic
objectives:
  mlm: 1.0
