_target_: trainkit.models.mlp.MLP
hidden: [128, 128]
activation: relu
norm: layer
dropout: 0.1
init: kaiming
