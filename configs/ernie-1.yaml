# Baidu ERNIE 1.0 (Sun et al. 2019): whole entities, phrases and words are hidden, mixed in every batch.
masking:
  strategy: knowledge
objectives:
  mlm: 1.0
  nsp: 1.0
schedule:
  budgets: {dialogue: 0.19}  # With --dialogues: about 16% of the steps, as in the paper.
