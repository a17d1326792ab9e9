import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression

from trainkit.inputs import loading
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table import reference


def load(source, **keys):
    return loading.load(DataConfig(source=source, **keys))


def test_iris_is_fishers_and_splits_ten_of_each_species():
    assert np.array_equal(reference.iris()[:, :4].to_numpy(), load_iris().data)
    for seed in range(20):
        iris = load("iris", seed=seed)
        assert iris.train.x.shape == (120, 4)
        assert np.array_equal(iris.val.y, load_iris().target[iris.val.index])
        assert np.bincount(iris.val.y).tolist() == [10, 10, 10]


def test_house_prices_have_the_stated_mean_spread_and_noise():
    x, price = np.hsplit(reference.house().to_numpy(), [4])
    noise = (price - LinearRegression().fit(x, price).predict(x)).std()
    assert (price.mean(), price.std(), noise) == pytest.approx((400e3, 135e3, 10e3), rel=0.06)
    assert load("house").train.y.shape == (320, 1)


def test_synthetic_has_ten_classes():
    data = load("synthetic")
    assert (data.train.x.shape, len(data.val), data.out_features) == ((4000, 64), 1000, 10)


def test_the_built_in_line_is_unscaled():
    rows = load("fit", val=0.0).train
    assert rows.x[:, 0] == pytest.approx(np.linspace(-1, 1, 12))
    assert rows.y == pytest.approx(2 * rows.x + 1, abs=1e-6)


@pytest.mark.parametrize("start", [1, 2001])
def test_a_line_keeps_an_x_that_counts(tmp_path, start):
    path = tmp_path / "points.csv"
    path.write_text("".join(f"{start + n},{n % 2}\n" for n in range(10)))
    data = load("fit", path=str(path), val=0.0)
    assert data.target.objective == "regression"
    assert data.encoder.inputs[0].scaling == pytest.approx((start + 4.5, np.arange(10).std()))


def test_a_dataset_is_shared_until_its_file_changes(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("x,y\n1,2\n2,4\n3,7\n")
    first = load("fit", path=str(path))
    loading.release()
    assert load("fit", path=str(path), batch_size=2) is first
    path.write_text("x,y\n1,2\n2,4\n3,70\n")
    assert load("fit", path=str(path)).digest != first.digest
