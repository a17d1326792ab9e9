# @package _global_
# Your table: set data.path and data.target.
defaults:
  - override /data: table
  - override /model: mlp
  - override /optim: adam
  - override /schedule: constant

trainer:
  max_epochs: 150
early_stopping:
  patience: 20
