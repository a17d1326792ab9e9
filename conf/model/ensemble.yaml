# Networks and linear models that cross-validate one another: see docs/best-tables.md.
# Its weights are stored near 1, so it wants a high rate, such as optim.lr=0.08.
_target_: trainkit.models.ensemble.Ensemble
hidden: [96, 96]
dropout: 0.0
folds: 5
follow_split: true
paces: [0.05, 0.4, 3.0]
numbers: 32
bins: 32
curves: 4
detail: 4.0
