# Question: how much history does a GRU need to forecast a noisy sine, and does clipping help?
# Command:  python run.py -m experiment=e3
# Expected: every window beats the mean forecast. One step of history is no better than the last
#           value; longer windows average the noise away and approach its variance, 0.0025.
#           Clipping matters far less than the window, though a tight clip helps a little.
defaults:
  - override /task: sine

hydra:
  sweeper:
    params:
      data.window: 1,2,5,10,20,40
      trainer.gradient_clip_val: null,0.1,1.0
      seed: range(5)
