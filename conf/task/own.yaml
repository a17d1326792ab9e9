# @package _global_
# Your own Dataset or LightningDataModule. It is the task whenever data has a _target_.
trainer:
  max_epochs: 150
early_stopping:
  patience: 20
