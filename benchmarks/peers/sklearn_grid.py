"""Four rates × 64 seeds of the iris MLP in scikit-learn: one split, 150 epochs, both cores."""

from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

x, y = load_iris(return_X_y=True)
network = MLPClassifier(
    (16, 16), "tanh", alpha=0, batch_size=32, max_iter=150, n_iter_no_change=150
)
grid = {"learning_rate_init": [0.001, 0.003, 0.01, 0.03], "random_state": range(64)}
split = StratifiedShuffleSplit(1, test_size=30, random_state=0)
GridSearchCV(network, grid, cv=split, n_jobs=2, refit=False).fit(scale(x), y)
