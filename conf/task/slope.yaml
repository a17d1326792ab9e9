# @package _global_
# One weight finds y = 10x.
defaults:
  - override /data: slope
  - override /model: slope
  - override /optim: sgd
  - override /schedule: constant

trace: true
trainer:
  max_epochs: 50
early_stopping:
  patience: null
