# @package _global_
# What preset=best is for larger images.
# trainkit/inputs/images/preset.py fills in each `auto`.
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
