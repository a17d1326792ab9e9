# @package _global_
# A price in dollars from four numbers, with 369 parameters.
defaults:
  - override /data: house
  - override /model: mlp
  - override /optim: adam
  - override /schedule: constant

trainer:
  max_epochs: 150
early_stopping:
  patience: null
