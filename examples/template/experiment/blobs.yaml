# @package _global_
# trainkit run --config-dir examples/template experiment=blobs
defaults:
  - override /data: blobs
  - override /model: classifier
  - override /schedule: cosine

monitor: val/acc
optim:
  lr: 0.003
trainer:
  max_epochs: 10
