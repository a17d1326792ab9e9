# @package _global_
# Random labels: there is nothing to learn, and the result says so.
defaults:
  - override /data: synthetic
  - override /model: wide_mlp
  - override /optim: adamw
  - override /schedule: cosine

optim:
  lr: 3.0e-4
schedule:
  interval: step
trainer:
  max_epochs: 20
  gradient_clip_val: 1.0
early_stopping:
  patience: null
