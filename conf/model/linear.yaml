# No hidden layer: linear or logistic regression.
_target_: trainkit.models.mlp.MLP
hidden: []
