# For series: a linear forecast solved in closed form, and a network that corrects it.
_target_: trainkit.models.forecaster.Forecaster
hidden: [64, 64]
recent: 16 # steps that the network reads; the linear forecast reads the whole window
dropout: 0.1
