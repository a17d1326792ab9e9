# @package _global_
# Three species from four measurements, with 403 parameters.
defaults:
  - override /data: iris
  - override /model: mlp
  - override /optim: adam
  - override /schedule: constant

trainer:
  max_epochs: 150
early_stopping:
  patience: null
