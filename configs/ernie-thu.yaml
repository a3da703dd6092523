# Tsinghua ERNIE (Zhang et al. 2019), in the layout of its released code: entity vectors are fused into the
# upper half of the encoder, and dEA teaches it to name them.
fusion:
  layers: released
  transe: {epochs: 30}
masking:
  strategy: basic
objectives:
  mlm: 1.0
  nsp: 1.0
  dea: 0.1
