# Small enough to read. Images and windows are flattened.
_target_: trainkit.models.mlp.MLP
hidden: [16, 16]
activation: tanh # tanh, relu, gelu or silu
norm: none # none, batch, layer or rms
dropout: 0.0
init: pytorch # pytorch, kaiming or xavier
