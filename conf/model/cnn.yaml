# hidden is the number of filters in each 3×3 convolution.
_target_: trainkit.models.cnn.CNN
hidden: [4, 8]
activation: relu # tanh, relu, gelu or silu
norm: none # none, batch, layer or rms
dropout: 0.0
init: pytorch # pytorch, kaiming or xavier
