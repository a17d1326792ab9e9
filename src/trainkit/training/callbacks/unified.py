"""For modules from the package `lightning`, which trainkit does not need otherwise."""

from lightning.pytorch.callbacks import Checkpoint

from trainkit.training.callbacks.follower import Follower


class LightningFollower(Follower, Checkpoint):
    pass
