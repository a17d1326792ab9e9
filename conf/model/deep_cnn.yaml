# hidden is the number of filters in each pair of 3×3 convolutions.
_target_: trainkit.models.deep_cnn.DeepCNN
hidden: [32, 64]
activation: relu # tanh, relu, gelu or silu
norm: batch # none, batch, layer or rms
dropout: 0.2
init: pytorch # pytorch, kaiming or xavier
