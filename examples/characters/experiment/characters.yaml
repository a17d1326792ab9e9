# @package _global_
# trainkit run --config-dir examples/characters experiment=characters data.path=book.txt
defaults:
  - override /data: passages
  - override /model: transformer
  - override /loss: next_character
  - override /optim: adamw
  - override /schedule: warmup_cosine

trainer:
  max_steps: 1000
  val_check_interval: 100
