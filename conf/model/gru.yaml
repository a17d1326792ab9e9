# A recurrent network for series.
_target_: trainkit.models.gru.GRU
hidden: [8]
activation: tanh # tanh, relu, gelu or silu
norm: none # none, batch, layer or rms
dropout: 0.0
init: pytorch # pytorch, kaiming or xavier
