"""The arguments of Lightning's Trainer that are not settings, and what serves in their place."""

ADVICE = {
    ("accumulate_grad_batches",): "Multiply `data.batch_size` by it.",
    ("max_steps", "min_steps"): (
        "Training counts whole epochs: use `trainer.max_epochs` and `trainer.min_epochs`."
    ),
    ("max_time",): (
        "Stop the run at any time, and finish it with `trainkit resume`. For a fixed limit, add "
        "`pytorch_lightning.callbacks.Timer` to `callbacks`."
    ),
    ("fast_dev_run", "limit_train_batches", "limit_val_batches", "overfit_batches"): (
        "For a quick trial, use `trainer.max_epochs=1`."
    ),
    ("deterministic", "benchmark"): "Leave it out: on the CPU, every run repeats bit for bit.",
    ("check_val_every_n_epoch", "val_check_interval", "num_sanity_val_steps"): (
        "Leave it out: validation runs once after each epoch."
    ),
    ("log_every_n_steps", "logger"): (
        "Every epoch is logged, to `run.json` and TensorBoard. `trace=true` records every update."
    ),
    ("enable_checkpointing",): "Leave it out: a checkpoint for `trainkit resume` is always kept.",
    ("default_root_dir",): "Name the run's folder with `out`.",
    ("strategy", "num_nodes"): "Use `trainer.devices`, or for a sweep `hydra/launcher`.",
    ("callbacks",): "Name each under the top-level `callbacks`.",
}
INSTEAD_OF = {name: advice.replace("`", "") for names, advice in ADVICE.items() for name in names}
