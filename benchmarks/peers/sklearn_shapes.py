"""A grid of ReLU MLPs in scikit-learn, on both cores. It prints the mean validation R².

sklearn_shapes.py FILE WIDTH BATCH EPOCHS SEEDS DTYPE
"""

import sys

import pandas as pd
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

file, *numbers, dtype = sys.argv[1:]
width, batch, epochs, seeds = map(int, numbers)
table = pd.read_csv(file)
y = table.pop("y")
network = MLPRegressor(
    hidden_layer_sizes=(width, width),
    alpha=0,
    batch_size=batch,
    max_iter=epochs,
    n_iter_no_change=epochs,
)
grid = {"learning_rate_init": [0.0003, 0.001, 0.003, 0.01], "random_state": range(seeds)}
split = ShuffleSplit(1, test_size=0.2, random_state=0)
search = GridSearchCV(network, grid, cv=split, n_jobs=2, refit=False)
search.fit(scale(table).astype(dtype), scale(y).astype(dtype))
print(search.cv_results_["mean_test_score"].mean())
