# Question: on 8×8 digits, how does a CNN of 666 parameters compare with a linear model (650) and an
#           MLP (1,482), and does the schedule matter?
# Command:  python run.py -m experiment=e4
# Expected: all three score about 0.97 to 0.98, far above the majority's 0.10: digits this small
#           are nearly linearly separable. The best settings are within noise of each other.
defaults:
  - override /task: digits

hydra:
  sweeper:
    params:
      model: cnn,linear,mlp
      schedule: constant,cosine,warmup_cosine
      seed: range(5)
