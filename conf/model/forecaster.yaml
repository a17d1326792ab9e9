# For one series: a linear forecast solved in closed form, and a network that corrects it.
# For many, or with data.known: one network for all, on each window less its season.
_target_: trainkit.models.forecaster.for_series
hidden: [64, 64]
recent: 16 # steps that the network reads singly; the rest of the model reads the whole window
dropout: 0.1
members: 1
