_target_: fashion.Fashion
path: /usr/share/datasets/fashion-mnist # where Debian's dataset-fashion-mnist puts it
batch_size: 64
