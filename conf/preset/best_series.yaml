# @package _global_
# preset=best for one series. trainkit/inputs/series/preset.py fills in each `auto`.
defaults:
  - override /model: forecaster
  - override /optim: adamw
  - override /schedule: warmup_cosine

refit: true # the latest rows matter most
data:
  window: auto
  batch_size: auto
optim:
  lr: 0.003
trainer:
  max_epochs: 30
early_stopping:
  patience: 30 # the whole schedule runs, and its best epoch is kept
