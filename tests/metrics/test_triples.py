import numpy as np
import pytest

from hastcw.metrics.points import Points
from hastcw.metrics.scores import Violation
from hastcw.metrics.scoring import score
from hastcw.metrics.triples import brother_cousin
from tests.metrics.oracles import clustered, mean, triples_right
from tests.trees import nested, orchard


def test_working_in_blocks_changes_nothing(monkeypatch):
    monkeypatch.setattr("hastcw.metrics.triples._BLOCK", 10)
    case = clustered(orchard(), per_class=5, noise=0.7, seed=0)
    estimate = brother_cousin(Points.of(case.z), case.tree.positions(case.labels), case.tree, np.random.default_rng(0))
    assert estimate.value == pytest.approx(mean(triples_right(case)))


def test_a_sample_of_few_large_unequal_classes_is_close_to_all_triples():
    case = clustered(nested({"A": ["a", "b"], "B": ["c", "d"]}), per_class=[1500, 500, 900, 300], noise=1, seed=0)
    inputs = Points.of(case.z), case.tree.positions(case.labels), case.tree
    exact = brother_cousin(*inputs, np.random.default_rng(0))
    samples = [brother_cousin(*inputs, np.random.default_rng(seed), most=200) for seed in range(3)]
    assert not exact.note
    assert all("200" in sample.note for sample in samples)
    assert [sample.value for sample in samples] == pytest.approx([exact.value] * 3, abs=0.002)


def test_violations_name_the_cousin_that_is_nearer_than_the_brother():
    places = {"Fuji": [0, 1], "Melrose": [-20, -21], "Anjou": [5, 6], "Bosc": [7, 8]}
    z = [[place] for pair in places.values() for place in pair]
    scores = score(z, np.repeat(list(places), 2), orchard())
    assert scores.violations == [Violation("Fuji", brother="Melrose", cousin="Anjou", share=1)]


def test_latents_that_follow_the_tree_have_no_violation():
    scores = clustered(orchard(), per_class=5, noise=0.05, seed=0).score()
    assert (scores["brother_cousin"], scores.violations, scores.weakest_concepts()) == (1, [], [])
