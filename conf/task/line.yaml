# @package _global_
# A weight and a bias find a line through 100 noisy points.
defaults:
  - override /data: line
  - override /model: neuron
  - override /optim: sgd
  - override /schedule: constant

trainer:
  max_epochs: 50
early_stopping:
  patience: null
