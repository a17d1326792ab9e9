# @package _global_
# What preset=best means for a table. trainkit/inputs/table/preset.py fills in each `auto`.
defaults:
  - override /model: ensemble
  - override /optim: adamw
  - override /schedule: warmup_cosine

data:
  val: auto
  batch_size: auto
model:
  hidden: auto
  folds: auto
  paces: auto
  numbers: auto
  bins: auto
  curves: auto
optim:
  lr: 0.08
  weight_decay: 0.06
  betas: [0.9, 0.95]
trainer:
  max_epochs: auto
early_stopping:
  patience: auto
