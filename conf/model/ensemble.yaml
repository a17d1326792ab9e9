# Networks and linear models that cross-validate one another: see docs/best-tables.md.
# Its weights are stored near 1, so it wants a high rate, such as optim.lr=0.05.
_target_: trainkit.models.ensemble.Ensemble
hidden: [96, 96]
dropout: 0.1
folds: 5
paces: [0.1, 0.3, 1.0]
numbers: 32
bins: 32
curves: 4
