"""The LightningModule and what it needs to train a stack of trials."""
