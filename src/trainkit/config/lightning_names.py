"""The arguments of Lightning's Trainer that are not settings, and what serves in their place."""

INSTEAD_OF = {
    "logger": "Choose one with the top-level `logger`. TensorBoard is always written.",
    "callbacks": "Name each under the top-level `callbacks`.",
    "default_root_dir": "Name the run's folder with `out`.",
    "enable_checkpointing": "Leave it out: a checkpoint for `trainkit resume` is always kept.",
    "enable_model_summary": "Leave it out: a run always lists its parameters.",
    "reload_dataloaders_every_n_epochs": "Leave it out: each epoch asks for its loader anew.",
    "use_distributed_sampler": "Leave it out: the devices share the rows of each batch.",
}
