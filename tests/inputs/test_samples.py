import numpy as np
import pytest

from trainkit.common.errors import UserError
from trainkit.inputs import loading
from trainkit.inputs.samples import write_samples
from trainkit.inputs.settings import DataConfig


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    written = [path.name for path in write_samples(folder)]
    assert written == ["fit.csv", "iris.csv", "house_prices.csv", "sine.csv", "digits"]
    return folder


@pytest.mark.parametrize(
    ("task", "source", "name", "settings"),
    [
        ("iris", "table", "iris.csv", {"target": "species"}),
        ("house", "table", "house_prices.csv", {"target": "price"}),
        ("sine", "sequence", "sine.csv", {"target": "y", "window": 20}),
        ("digits", "images", "digits", {}),
    ],
)
def test_a_sample_trains_on_the_rows_of_its_task(samples, task, source, name, settings):
    shipped = loading.load(DataConfig(source=task))
    written = loading.load(DataConfig(source=source, path=str(samples / name), **settings))
    np.testing.assert_array_equal(written.train.x, shipped.train.x)
    np.testing.assert_array_equal(written.train.y, shipped.train.y)


def test_writing_again_changes_nothing(samples):
    before = (samples / "iris.csv").stat().st_mtime_ns
    write_samples(samples)
    assert (samples / "iris.csv").stat().st_mtime_ns == before


def test_a_users_file_is_never_replaced(tmp_path):
    (tmp_path / "sine.csv").write_text("mine")
    with pytest.raises(UserError, match=r"sine\.csv is not the sample"):
        write_samples(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
