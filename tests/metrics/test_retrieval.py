import numpy as np
import pytest
from hypothesis import given
from sklearn.neighbors import NearestNeighbors

from hastcw.metrics.scoring import compared_scores, score
from tests.metrics.oracles import cases, clustered, mean
from tests.trees import orchard


def _by_loop(case):
    """A place is held by any of the samples at its distance, so it counts as their share of hits."""
    precisions = []
    for query, label in enumerate(case.labels):
        distances = np.delete(((case.z - case.z[query]) ** 2).sum(1), query)
        hits = np.delete(case.labels == label, query)
        if hits.any():
            precisions.append(mean(hits[distances == place].mean() for place in sorted(distances)[: hits.sum()]))
    return mean(precisions)


@given(cases() | cases(ties=True))
def test_r_precision_equals_a_plain_loop(case):
    assert case.score(compared_scores)["r_precision"] == pytest.approx(_by_loop(case))


def test_r_precision_agrees_with_scikit_learn_and_sampling_comes_close(monkeypatch):
    case = clustered(orchard(), per_class=100, noise=0.5, seed=0)
    nearest = NearestNeighbors(n_neighbors=99).fit(case.z).kneighbors(return_distance=False)
    expected = (case.labels[nearest] == case.labels[:, None]).mean()
    assert case.score(compared_scores)["r_precision"] == pytest.approx(expected)
    monkeypatch.setattr("hastcw.metrics.retrieval.EXACT_SAMPLES", 10)
    monkeypatch.setattr("hastcw.metrics.retrieval.SAMPLED_QUERIES", 300)
    sampled = case.score(compared_scores)
    assert sampled["r_precision"] == pytest.approx(expected, abs=0.03)
    assert "300 queries" in sampled.notes["r_precision"]


def test_equal_latents_sorted_by_class_score_at_chance():
    scores = score(np.full((6, 2), 0.1), ["Fuji"] * 3 + ["Bosc"] * 3, orchard())
    assert [scores["r_precision"], scores.chance("r_precision")] == pytest.approx([2 / 5, 2 / 5])
