# @package _global_
# trainkit run --config-dir examples/fashion experiment=fashion
defaults:
  - override /data: fashion
  - override /model: cnn

model:
  hidden: [8, 16]
optim:
  lr: 0.003
trainer:
  max_epochs: 3
