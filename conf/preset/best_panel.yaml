# @package _global_
# preset=best for many series, or a known future. trainkit/inputs/series/preset.py fills in each `auto`.
defaults:
  - override /model: forecaster
  - override /optim: adamw
  - override /schedule: warmup_cosine

refit: true # the latest rows matter most
data:
  batch_size: auto
model:
  hidden: [128, 128]
  recent: 24
  dropout: 0.0
  members: 2
optim:
  lr: 0.003
  weight_decay: 0.1
trainer:
  max_epochs: auto
  gradient_clip_val: 1.0
early_stopping:
  patience: auto
