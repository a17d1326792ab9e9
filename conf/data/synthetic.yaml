source: synthetic
scaling: none
batch_size: 128
