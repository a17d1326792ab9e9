# Its `optimizer` and `scheduler` come from the optim and schedule groups.
_target_: src.module.Classifier
net:
  _target_: torch.nn.Sequential
  _args_:
    - { _target_: torch.nn.Linear, in_features: 16, out_features: 64 }
    - { _target_: torch.nn.ReLU }
    - { _target_: torch.nn.Dropout, p: 0.1 }
    - { _target_: torch.nn.Linear, in_features: 64, out_features: 10 }
