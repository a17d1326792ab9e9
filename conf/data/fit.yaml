source: fit
objective: regression
val: 0.0
batch_size: full
