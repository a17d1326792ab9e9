# Needs: pip install ".[mlflow]"
mlflow:
  _target_: pytorch_lightning.loggers.MLFlowLogger
  experiment_name: trainkit
  tracking_uri: null # $MLFLOW_TRACKING_URI, or else mlflow.db in the working folder
