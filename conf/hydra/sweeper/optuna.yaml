# The keys of Hydra's Optuna plugin, for trainkit's own search. Needs the extra "search".
defaults:
  - sampler: tpe
  - _self_
n_trials: null # sweep.trials
n_jobs: null # sweep.batch
direction: null # monitor_mode
params: null
