# The control: BERT's own pretraining (Devlin et al. 2019), with masks drawn afresh each step.
masking:
  strategy: basic
objectives:
  mlm: 1.0
  nsp: 1.0
