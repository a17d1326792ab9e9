# @package _global_
# Your images, a folder for each class: set data.path.
defaults:
  - override /data: images
  - override /model: cnn
  - override /optim: adam
  - override /schedule: cosine

trainer:
  max_epochs: 40
early_stopping:
  patience: 20
