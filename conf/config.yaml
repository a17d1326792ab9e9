# Later entries win. A task picks a data source, a model and a schedule, which you can swap.
defaults:
  - schema # the settings that no group supplies, with their defaults: see docs/config.md
  - _self_
  - data: iris
  - model: mlp
  - optim: adam
  - schedule: constant
  - loss: standard
  - callbacks: null
  - metrics: null
  - logger: null
  - task: iris
  - preset: null
  - experiment: null

hydra:
  help:
    app_name: trainkit
    template: |
      trainkit trains small networks on tables, images and series.

        python run.py task=iris optim.lr=0.01                 one run
        python run.py -m optim.lr=0.001,0.01 'seed=range(8)'  a sweep
        python run.py task=table data.path=FILE data.target=COLUMN
        python run.py -m experiment=e2                        a recorded experiment

      == Flags ==
      $FLAGS_HELP
      == Groups: choose with group=option ==
      $APP_CONFIG_GROUPS
      == Settings: change with key.name=value ==
      $CONFIG
