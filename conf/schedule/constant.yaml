_target_: trainkit.training.schedules.constant
