# @package _global_
# A line through 12 points, or through the x and y of data.path, with every update shown.
defaults:
  - override /data: fit
  - override /model: line
  - override /optim: sgd
  - override /schedule: constant

trace: true
trainer:
  max_epochs: 60
early_stopping:
  patience: null
