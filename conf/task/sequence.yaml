# @package _global_
# Your series: set data.path and data.target.
defaults:
  - override /data: sequence
  - override /model: forecaster
  - override /optim: adam
  - override /schedule: cosine

trainer:
  max_epochs: 40
early_stopping:
  patience: 20
