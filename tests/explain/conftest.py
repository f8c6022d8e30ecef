"""Tiny real runs, trained once. Those that are reported on have too few held-out samples for UMAP, which is slow."""

import numpy as np
import pytest

import hastcw
from hastcw.graph.tree import Concept, ConceptTree
from tests import tiny
from tests.explain.awkward import FILE, NAMES, TEXTS
from tests.tiny_encoders import sentence_model
from tests.trees import diseases, nested, orchard


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Two photos are filed under a wrong class, so that there are mistakes and intruders."""
    folder = tiny.write_images(tmp_path_factory.mktemp("photos"))
    test = folder / "test"
    (test / "Weed/Snake Weed/0.png").rename(test / "Fruit/Apple/Fuji/weed.png")
    (test / "Fruit/Pear/Anjou/0.png").rename(test / "Fruit/Pear/Bosc/anjou.png")
    return folder


@pytest.fixture(scope="session")
def head(photos, tmp_path_factory):
    return tiny.train(photos, tmp_path_factory.mktemp("runs") / "head", epochs=30)


@pytest.fixture(scope="session")
def plain(photos, tmp_path_factory):
    """Under a flat tree, so it has no cousins."""
    tree = nested([path.rpartition("/")[2] for path in tiny.COLOURS])
    return tiny.train(photos, tmp_path_factory.mktemp("runs") / "plain", tiny.INSIDE, tree, method="plain", epochs=2)


@pytest.fixture(scope="session")
def inside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    images = tiny.write_images(folder / "photos", sizes={"train": 12, "test": 10})
    return tiny.train(images, folder / "inside", tiny.INSIDE, epochs=12)


@pytest.fixture(scope="session")
def single(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    images = tiny.write_images(folder / "photos", {"Fuji": (220, 40, 40)}, {"train": 6, "test": 1})
    return tiny.train(images, folder / "single", epochs=1)


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """Three branches of two classes, whose ids and names look like markup, code and formulas."""
    folder = tmp_path_factory.mktemp("runs")
    colours = dict(zip("abcdef", tiny.COLOURS.values(), strict=True))
    images = tiny.write_images(folder / "photos", colours, {"train": 8, "test": 3})
    (images / "test/a/0.png").rename(images / "test/f" / FILE)
    concepts = [Concept(name, name, None if at < 3 else NAMES[at % 3]) for at, name in enumerate(NAMES)]
    tree = ConceptTree(concepts, dict(zip(colours, NAMES[3:], strict=True)))
    return tiny.train(images, folder / "=<b>run", tree=tree)


@pytest.fixture(scope="session")
def sentence_model_folder(tmp_path_factory):
    sentence_model(folder := tmp_path_factory.mktemp("encoder"))
    return folder


@pytest.fixture(scope="session")
def text_run(sentence_model_folder, tmp_path_factory):
    """Solved, and scored out of fold. The last text is labelled wrongly."""
    out = tmp_path_factory.mktemp("runs") / "texts"
    return hastcw.train(
        ([*TEXTS], [*TEXTS.values()]), orchard(), out=out, backbone=str(sentence_model_folder), device="cpu"
    )


def _on_arrays(folder, tree, labels, **settings):
    """A feature for each concept, which is on for its samples, under noise. The ids look like paths and markup."""
    rng, labels = np.random.default_rng(0), np.tile(labels, 30)
    x = tree.with_combinations(labels).membership.matrix[tree.with_combinations(labels).positions(labels)].toarray()
    ids = [f"../<b>{row}" for row in range(len(x))]
    split = np.where(np.arange(len(x)) < len(x) - 24, "train", "test")
    np.savez(folder / "rows.npz", x=x + 0.4 * rng.normal(size=x.shape), labels=labels, ids=ids, split=split)
    return hastcw.train(folder / "rows.npz", tree, out=folder / "rows", device="cpu", epochs=10, **settings)


@pytest.fixture(scope="session")
def graph_rows(tmp_path_factory):
    """On arrays, with several parents."""
    return _on_arrays(tmp_path_factory.mktemp("runs"), diseases(), diseases().classes)


@pytest.fixture(scope="session")
def label_rows(tmp_path_factory):
    """On arrays, with several labels or none."""
    tree = nested({"Fungus": ["Rust", "Mould"], "Miner": None})
    return _on_arrays(tmp_path_factory.mktemp("runs"), tree, ["Rust", "Mould", "Miner", "Rust|Miner", "Rust|Mould", ""])
