import contextlib
import functools
import io
import shlex
import shutil

import pytest

from trainkit.cli.main import main

MARKUP = ["</script><script>document.title=1</script>", "<b>bold</b> &amp; %{x}", "<img src=x.png>"]
LONG_NAMES = ["Billing and payments", "Delivery and returns", "Technical assistance"] + [
    f"Ticket from the customer {side}ern office sent to the manager" for side in ("north", "south")
]

RECIPES = {
    "iris": "task=iris trainer.max_epochs=12 trace=true",
    "house": "task=house trainer.max_epochs=2 model=linear",
    "digits": "task=digits trainer.max_epochs=1",
    "sine": "task=sine trainer.max_epochs=1 model=mlp data.window=5",
    "fit": "task=fit trainer.max_epochs=8",
    "slope": "task=slope trainer.max_epochs=4",
    "runaway": "task=fit optim.lr=30",
    "long": "task=table data.path=long.csv data.target=kind trainer.max_epochs=2",
    "wrecks": "-m task=house optim=sgd optim.lr=50,5 trainer.max_epochs=3",
    "markup": "task=table data.path=markup.csv data.target=kind trainer.max_epochs=2",
    "sweep": "-m task=iris optim=sgd optim.lr=0.001,0.01,0.1,1e30 "
    "trainer.gradient_clip_val=null,5 seed=0,1,2 trainer.max_epochs=6",
}


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of one of the recipes, trained on first use. Copy it before changing it."""
    home = tmp_path_factory.mktemp("trained")
    rows = [f"{n % 7},{n * n % 11},{MARKUP[n % 3]}" for n in range(60)]
    (home / "markup.csv").write_text("\n".join([f"{MARKUP[1]},{MARKUP[2]},kind", *rows]))
    rows = [f"{n % 7},{n * n % 11},{LONG_NAMES[n % 5]}" for n in range(100)]
    columns = [f"minutes from the {nth} message to the reply" for nth in ("first", "second")]
    (home / "long.csv").write_text("\n".join([",".join([*columns, "kind"]), *rows]))

    @functools.cache
    def train(name):
        with contextlib.chdir(home), contextlib.redirect_stdout(io.StringIO()):
            main(["run", *shlex.split(RECIPES[name]), "threads=1", f"out={name}"])
        return home / name

    return train


@pytest.fixture
def copy_of(trained, tmp_path):
    return lambda name: shutil.copytree(trained(name), tmp_path / "runs" / name)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs chromium on PATH (on Debian: apt-get install chromium)")
    from playwright.sync_api import sync_playwright

    offline = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = ["--no-first-run", *(f"--disable-{name}" for name in offline)]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """A tab, which fails the test if a script in it does."""
    tab, errors = browser.new_page(viewport={"width": 1280, "height": 800}), []
    tab.set_default_timeout(120_000)
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    tab.close()
    assert not errors
