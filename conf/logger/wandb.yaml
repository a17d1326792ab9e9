# Needs: pip install ".[wandb]"
wandb:
  _target_: pytorch_lightning.loggers.WandbLogger
  project: null # $WANDB_PROJECT, or else trainkit
  offline: false
