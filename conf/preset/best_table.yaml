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
  spare_folds: auto
  trees: auto
  discriminant: auto
  tilt: auto
optim:
  lr: 0.1
  weight_decay: auto
  betas: [0.9, 0.95]
trainer:
  max_epochs: auto
early_stopping:
  patience: auto
