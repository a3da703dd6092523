# Tsinghua ERNIE as its paper tells it. These aggregators have no residual, so the base's upper half must be
# learned again.
fusion:
  layers: paper
  width: 100
  transe: {epochs: 30}
  candidates: sequence
  min_entities: 3
masking:
  strategy: basic
objectives:
  mlm: 1.0
  nsp: 1.0
  dea: 1.0
