"""Plain torch modules, which know nothing of stacking or of config."""

# An export may name these and nothing else, unless the user says that they trust it.
SHIPPED = frozenset(
    {
        "trainkit.models.cnn.CNN",
        "trainkit.models.deep_cnn.DeepCNN",
        "trainkit.models.ensemble.Ensemble",
        "trainkit.models.forecaster.Forecaster",
        "trainkit.models.forecaster.for_series",
        "trainkit.models.gru.GRU",
        "trainkit.models.head.Head",
        "trainkit.models.line.Line",
        "trainkit.models.mlp.MLP",
    }
)
