# Classifies the features of data.backbone, and trains the blocks that data.unfreeze frees.
_target_: trainkit.models.head.Head
hidden: []
dropout: 0.0
backbone_pace: 0.01 # the unfrozen blocks' learning rate, as a share of optim.lr
