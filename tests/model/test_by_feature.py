import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles

import hastcw
from hastcw import ConceptClassifier, HastcwError
from tests.cells import TREE, counts
from tests.tiny import clusters

CELLS = counts()


@pytest.fixture(scope="module")
def model():
    return ConceptClassifier(TREE).fit(CELLS, CELLS.obs["kind"])


@pytest.mark.parametrize("concept", ["Fuji", "Apple", "Mango"])
def test_a_concepts_own_genes_part_it_from_its_brothers(model, concept):
    markers = model.markers(concept)
    assert set(markers[markers["high"]].index[:3]) == {f"{concept}{number}" for number in range(3)}
    assert not markers.index[:6].str.startswith("Fruit").any()


def test_an_answers_features_add_up_to_its_evidence(model):
    answers, table = model.answer(CELLS[:7], evidence=True), model.feature_evidence(CELLS[:7])
    for one, (_, row) in zip(answers, table.iterrows(), strict=True):
        total, shares = sum(one.evidence[step.id] for step in one.concepts), one.features
        assert sum(share.evidence for share in shares.largest) + shares.others + shares.baseline == pytest.approx(total)
        assert row.sum() == pytest.approx(total)
        assert row[shares.largest[0].feature] == pytest.approx(shares.largest[0].evidence)
    assert table.index.equals(CELLS.obs_names[:7])


def test_a_features_share_is_what_the_evidence_loses_without_it():
    labels = list(TREE.classes) * 12
    frame = pd.DataFrame(clusters(TREE, [[label] for label in labels])).add_prefix("f")
    model = ConceptClassifier(TREE).fit(frame, labels)
    whole, without = (model.answer(x[:1], evidence=True)[0] for x in (frame, frame.assign(f3=frame["f3"].mean())))
    lost = whole.evidence["Apple"] - without.evidence["Apple"]
    assert model.feature_evidence(frame[:1], "Apple")["f3"].item() == pytest.approx(lost, abs=1e-5)


def test_under_a_kernel_the_features_still_leave_one_baseline():
    x, labels = make_circles(200, noise=0.05, factor=0.4, random_state=0)
    frame = pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "noise": np.random.default_rng(0).normal(size=200)})
    model = ConceptClassifier().fit(frame, labels)
    assert model.fitted_.summary.solver["frequency"]
    at_the_mean = model.answer(frame.mean().to_frame().T, evidence=True)[0].evidence["0"]
    np.testing.assert_allclose(model.feature_evidence(frame, "0")["(baseline)"], at_the_mean, atol=1e-4)
    assert set(model.markers("0").index[:2]) == {"x", "y"}


def test_with_several_labels_each_has_its_markers():
    on = np.random.default_rng(0).random((120, 3)) < 0.5
    frame = pd.DataFrame(np.random.default_rng(1).normal(on, 0.2), columns=["r", "m", "other"])
    model = ConceptClassifier().fit(frame, [[*np.array(["rust", "miner"])[row[:2]]] for row in on])
    assert [model.markers(name).index[0] for name in ("rust", "miner")] == ["r", "m"]


def test_features_without_names_have_none():
    with pytest.raises(HastcwError, match="with names"):
        hastcw.ConceptClassifier().fit(np.eye(4), [0, 0, 1, 1]).markers("0")
