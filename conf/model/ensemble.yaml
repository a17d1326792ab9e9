# Networks, trees and linear models that cross-validate one another: see docs/best-tables.md.
# Its weights are stored near 1, so it wants a high rate, such as optim.lr=0.1.
_target_: trainkit.models.ensemble.Ensemble
hidden: [64, 64]
dropout: 0.0
folds: 5
follow_split: true
paces: [0.4, 3.0]
numbers: 32
bins: 32
curves: 4
detail: 4.0
activation: silu
spare_folds: 0
trees: 200
discriminant: false
blend_pace: 3.0
tilt: 0.15
