# @package _global_
# What preset=best is for images of up to 32×32.
# trainkit/inputs/images/preset.py fills in each `auto`.
defaults:
  - override /model: deep_cnn
  - override /optim: adamw
  - override /schedule: warmup_cosine

optim:
  lr: 0.005
  weight_decay: 0.05
trainer:
  max_epochs: auto
early_stopping:
  patience: null # the schedule ends at rest, and then validation has chosen nothing
