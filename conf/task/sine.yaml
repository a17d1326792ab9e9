# @package _global_
# The next value of a noisy sine, with a GRU of 273 parameters.
defaults:
  - override /data: sine
  - override /model: gru
  - override /optim: adam
  - override /schedule: cosine

trainer:
  max_epochs: 40
early_stopping:
  patience: null
