# ERNIE 1.0 as its paper tells it: one level after another. The paper gives no lengths, so they are equal.
objectives:
  mlm: 1.0
  nsp: 1.0
stages:
  - strategy: basic
  - strategy: phrase
  - strategy: entity
