# csv/metrics.csv and csv/hparams.yaml, in each trial's folder.
csv:
  _target_: pytorch_lightning.loggers.CSVLogger
