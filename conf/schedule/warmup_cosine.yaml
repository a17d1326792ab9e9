_target_: trainkit.training.schedules.cosine
interval: step
warmup: 0.1
floor: 0.0
