source: line
scaling: none
val: 0.0
batch_size: full
