_target_: trainkit.training.schedules.cosine
interval: epoch
warmup: 0.0
floor: 0.0
