from dataclasses import replace
from itertools import combinations

import pandas as pd
import pytest

import hastcw
from hastcw.graph.tree import ConceptTree
from hastcw.review import answering
from tests.tiny import clusters
from tests.tiny_encoders import sentence_model
from tests.trees import orchard


@pytest.fixture(autouse=True)
def _no_lull(monkeypatch):
    monkeypatch.setattr(answering, "_LULL", 0)


@pytest.fixture(scope="session")
def text_run(tmp_path_factory):
    """A text that names a class is of that class. The ontology has a Mango, which the run lacks."""
    folder, tree = tmp_path_factory.mktemp("texts"), orchard()
    sentence_model(folder / "encoder")
    described = [replace(one, description="Has a russet skin." if one.id == "Bosc" else "") for one in tree]
    hastcw.save_tree(ConceptTree(described), folder / "tree.json")
    wordings = [" ".join(words) for words in combinations(["ripe", "small", "fresh", "wild", "a"], 2)]
    rows = [(f"{words} {name}", name) for name in tree.classes if name != "Mango" for words in wordings]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(folder / "texts.csv", index=False)
    return hastcw.train(
        folder / "texts.csv", folder / "tree.json", out=folder / "run", backbone=str(folder / "encoder")
    )


@pytest.fixture(scope="session")
def measured():
    """The measurements of samples with these sets of labels."""
    return lambda label_sets, seed=0: pd.DataFrame(
        clusters(orchard(), label_sets, width=12, noise=0.3, seed=seed)
    ).add_prefix("size ")


@pytest.fixture(scope="session")
def multi_label_run(measured, tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    label_sets = [["Fuji"], ["Melrose"], ["Anjou"], ["Bosc"], ["Fuji", "Bosc"], []] * 15
    measured(label_sets).assign(labels=[*map("|".join, label_sets)]).to_csv(folder / "sizes.csv", index=False)
    return hastcw.train(folder / "sizes.csv", orchard(), out=folder / "run")
