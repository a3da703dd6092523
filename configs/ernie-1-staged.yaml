# ERNIE 1.0 as its paper tells it: one level after another. The paper gives no lengths, so they are equal.
objectives:
  mlm: 1.0
  nsp: 1.0
stages:
  - strategy: basic
  - strategy: phrase
  - strategy: entity
schedule:
  budgets: {dialogue: 0.19}  # With --dialogues: about 16% of the steps, as in the paper.
