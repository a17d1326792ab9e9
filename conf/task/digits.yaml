# @package _global_
# 8×8 handwritten digits, with a CNN of 666 parameters.
defaults:
  - override /data: digits
  - override /model: cnn
  - override /optim: adam
  - override /schedule: cosine

trainer:
  max_epochs: 40
early_stopping:
  patience: null
