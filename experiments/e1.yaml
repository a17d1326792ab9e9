# Question: how does the learning rate decide whether gradient descent finds a line?
# Command:  python run.py -m experiment=e1
# Expected: small rates have not arrived after 50 updates; those from 0.1 to 0.9 reach the
#           closed-form least-squares answer; those past about 0.95 diverge.
defaults:
  - override /task: line

hydra:
  sweeper:
    params:
      optim.lr: 0.001,0.003,0.01,0.03,0.1,0.3,0.6,0.9,1.1,1.5
