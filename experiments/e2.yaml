# Question: on iris, which optimiser and rate do best, and what does early stopping save a network
#           that is far too large?
# Command:  python run.py -m experiment=e2
# Expected: Adam does best at rates far below SGD's. The large network's validation loss turns
#           upward early, and stopping there gives a much lower loss than training on.
defaults:
  - override /task: iris

hydra:
  sweeper:
    params:
      # Thirty validation rows say little, so the split varies as well as the seed.
      data.seed: range(5)
      seed: range(2)

sweep:
  grids:
    - optim: sgd,adam,adamw
      optim.lr: 0.001,0.003,0.01,0.03,0.1
    - model.hidden: "[256,256]"
      optim.lr: 0.003
      early_stopping.patience: null,20
