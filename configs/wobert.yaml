# WoBERT (Su 2020): Chinese words join the vocabulary, and masked language modelling goes on.
# The paper's own words are jieba's commonest: --set corpus.words_from=jieba.
corpus:
  words: 20000
masking:
  strategy: basic
objectives:
  mlm: 1.0
