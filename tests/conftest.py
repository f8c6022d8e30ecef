import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# Both are read on import. The tests' models are too small to gain from threads, and their maps take less time to lay
# out in plain Python than UMAP takes to compile.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("NUMBA_DISABLE_JIT", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The real photos and ontologies, which lie beside the checkout and are not part of it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real photos and ontologies are not in ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HASTCW_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH; on Debian, apt-get install chromium")
    off = "background-networking", "component-update", "sync", "quic", "gpu"
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in off)]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="session")
def colour_images(tmp_path_factory):
    from tests.tiny import write_images

    return write_images(tmp_path_factory.mktemp("colours"))


@pytest.fixture(scope="session")
def head_run(colour_images, tmp_path_factory):
    """A finished run on a frozen backbone. Tests that change it work on a copy."""
    from tests.tiny import train

    return train(colour_images, tmp_path_factory.mktemp("runs") / "head")


@pytest.fixture(scope="session")
def inside_run(colour_images, tmp_path_factory):
    """A finished run with two concept layers inside the network."""
    from tests.tiny import INSIDE, train

    return train(colour_images, tmp_path_factory.mktemp("runs") / "inside", INSIDE)


@pytest.fixture(scope="session")
def tuned_run(colour_images, tmp_path_factory):
    """A finished run whose backbone was trained under the head."""
    from tests.tiny import FINE_TUNED, train

    return train(colour_images, tmp_path_factory.mktemp("runs") / "tuned", FINE_TUNED)


@pytest.fixture(scope="session")
def solved_run(colour_images, tmp_path_factory):
    """A finished run of the default method."""
    from tests.tiny import SOLVED, train

    return train(colour_images, tmp_path_factory.mktemp("runs") / "solved", SOLVED)
