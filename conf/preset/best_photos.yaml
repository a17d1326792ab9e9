# @package _global_
# What preset=best is for larger images. It fills in each `auto` from their number.
defaults:
  - override /model: head
  - override /optim: adamw
  - override /schedule: warmup_cosine

data:
  backbone: facebook/dinov2-small
optim:
  lr: 0.003
trainer:
  max_epochs: auto
early_stopping:
  patience: 20
