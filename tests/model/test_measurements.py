"""Features by name: any order, some missing, any scale of counts, and many of them sparse."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

import hastcw
from hastcw import ConceptClassifier, HastcwError, HastcwWarning
from hastcw.encoders.factors import Factors
from hastcw.encoders.selection import most_variable
from tests.cells import GENES, TREE, counts, normalised, with_x
from tests.tiny import ARRAYS

CELLS, QUERY = counts(), counts(6, seed=1)
SCALES = {
    "counts": lambda x: x,
    "per million": lambda x: normalised(x, 1e6),
    "proportions": lambda x: normalised(x, 1),
    "logs": lambda x: np.log1p(normalised(x)),
    "logs of counts": np.log1p,
    "logs to base 2": lambda x: np.log2(1 + normalised(x, 300)),
}


def fitted(cells):
    return ConceptClassifier(TREE).fit(cells, cells.obs["kind"])


@pytest.fixture(scope="module")
def model():
    return fitted(CELLS)


@given(st.permutations(range(len(GENES))))
def test_the_order_of_genes_and_extra_ones_change_nothing(model, order):
    extra = anndata.AnnData(sparse.csr_matrix(np.full((len(QUERY), 1), 50, np.float32)), QUERY.obs[[]])
    shuffled = anndata.concat([extra, QUERY[:, order]], axis=1)
    np.testing.assert_allclose(model.predict_proba(shuffled), model.predict_proba(QUERY), atol=1e-6)


@pytest.mark.parametrize("name", SCALES)
def test_every_scale_of_counts_gives_the_same_features(model, name):
    total = model.fitted_.encoder.expression.total
    assert total == pytest.approx(np.median(CELLS.to_df().sum(axis=1)), rel=0.1)
    expected, query = np.log1p(normalised(QUERY.X.toarray(), total)), with_x(QUERY, SCALES[name])
    for encoder in model.fitted_.encoder, fitted(with_x(CELLS, SCALES[name])).fitted_.encoder:
        for given_as in query, query.to_df(), QUERY:
            np.testing.assert_allclose(encoder.encode(encoder.read(given_as)), expected, atol=2e-3)


def test_scales_that_cannot_be_made_alike_are_refused(model):
    scaled = with_x(CELLS, lambda x: scale(np.log1p(x)))
    with pytest.raises(HastcwError, match=r"learned from counts, but these values can be negative.*x=raw"):
        model.predict(scaled)
    on_scaled = fitted(scaled)
    assert on_scaled.score(scaled[:30], scaled.obs["kind"][:30]) == 1
    with pytest.raises(HastcwError, match="learned from scaled values, but these are counts"):
        on_scaled.predict(QUERY)
    with pytest.raises(HastcwError, match="scaled by their own means"):
        on_scaled.predict(with_x(CELLS[CELLS.obs["kind"] == "Fuji"], lambda x: scale(np.log1p(x)))[:12])


def test_missing_genes_are_reported_and_filled_in_from_the_others(model):
    with pytest.warns(HastcwWarning, match=r"has 100 of the 150 features that the model uses \(67%\)"):
        assert model.score(QUERY[:, np.arange(150) % 3 > 0], QUERY.obs["kind"]) > 0.95
    with pytest.warns(HastcwWarning), pytest.raises(HastcwError, match="the data has only 67% of their values"):
        model.answer(QUERY[:, np.arange(150) % 3 > 0], guarantee=0.9)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([f"ENSG{number:011}" for number in range(150)], "Ensembl ids and the other gene symbols"),
        ([name.swapcase() for name in GENES], "differ in letter case"),
        ([*GENES[:40], *(f"new {number}" for number in range(110))], "has 40 of the 150 features.*needs a third"),
        ([*GENES[:-1], GENES[0]], f"these names are repeated: {GENES[0]}"),
    ],
)
def test_names_that_do_not_match_get_the_cause(model, names, cause):
    with pytest.raises(HastcwError, match=cause):
        model.predict(QUERY.to_df().set_axis(names, axis=1))


def test_the_genes_names_may_come_from_a_column_and_ensembl_versions_do_not_count():
    cells, query = CELLS.copy(), QUERY.copy()
    cells.var_names = [f"ENSG{number:011}.4" for number in range(150)]
    query.var["gene_ids"] = [f"ENSG{number:011}.12" for number in range(150)]
    assert fitted(cells).annotate(query, columns="names=gene_ids")["predicted"].tolist() == query.obs["kind"].tolist()


def test_a_gap_is_filled_with_the_gaussians_conditional_mean():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(4000, 4)) @ random.normal(size=(4, 4)) + random.normal(size=(4000, 4))) * [1, 10, 1, 99]
    covariance, mean, row = np.cov(rows.T), rows.mean(0), rows[:1].astype(np.float32)
    expected = mean[2:] + covariance[2:, :2] @ np.linalg.solve(covariance[:2, :2], row[0, :2] - mean[:2])
    row[0, 2:] = np.nan
    filled = Factors.fitted(rows.astype(np.float32), 64, 0, one_unit=False).filled(row)
    np.testing.assert_allclose(filled[0], [*rows[0, :2], *expected], rtol=1e-3)


def test_units_need_no_scaling_and_a_few_gaps_stop_nothing():
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    frame = pd.DataFrame({"mass": random.normal(5e4, 1e4, 200), "width": random.normal(labels, 0.1) / 1000})
    frame["length"] = frame["width"] * 3
    model = ConceptClassifier().fit(frame.mask(np.arange(600).reshape(200, 3) % 17 == 0), labels)
    assert model.score(frame.assign(width=np.nan), labels) > 0.98
    assert [one.unfamiliar for one in model.answer(frame[:2] * np.array([[1] * 3, [np.nan] * 3]))] == [False, True]


@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
@pytest.mark.parametrize(
    "lose", [lambda x: x.iloc[:, :2], lambda x: x * [1, 1, np.nan, np.nan]], ids=["absent", "blank"]
)
def test_what_is_missing_costs_certainty_and_the_guarantee(lose):
    frame, labels = load_iris(return_X_y=True, as_frame=True)
    model, sepals = ConceptClassifier().fit(frame, labels), lose(frame)
    assert model.predict_proba(sepals).max(1).mean() == pytest.approx(model.score(sepals, labels), abs=0.07)
    evidence = [one.evidence["1"] for one in model.answer(sepals, evidence=True)]
    np.testing.assert_allclose(model.feature_evidence(sepals, "1").sum(axis=1), evidence, atol=1e-4)
    with pytest.raises(HastcwError, match="only 50% of their values"):
        model.answer(sepals, guarantee=0.9)


def test_scales_that_are_not_made_alike_must_agree(model):
    deep = fitted(with_x(CELLS, lambda x: x + 3))
    with pytest.raises(HastcwError, match="learned from counts as they were, but these are logs"):
        deep.predict(with_x(QUERY, SCALES["logs"]))
    with pytest.raises(HastcwError, match="Some rows are counts, and others"):
        model.predict(with_x(QUERY, lambda x: np.vstack([x[:20], np.log1p(x[20:])])))
    with pytest.raises(HastcwError, match="genes have no names"):
        model.predict(anndata.AnnData(QUERY.X))


def test_the_test_split_has_no_say_in_the_preparation(tmp_path):
    def files(name, factor):
        cells = with_x(CELLS, lambda x: np.vstack([x[:98], x[98:] + factor * (np.arange(150) < 9)]))
        cells.obs["split"] = ["train"] * 98 + ["test"] * 42
        return hastcw.train(cells, TREE, columns="label=kind", out=tmp_path / name).record.files["model.safetensors"]

    assert files("one", 0) == files("other", 5)


def test_a_rare_types_marker_is_kept_beside_features_that_vary_more():
    x = np.random.default_rng(0).binomial(1, np.linspace(0.02, 0.5, 400), (2000, 400)).astype(float)
    x[:, 0] = 4 * (np.arange(2000) < 12)
    assert x.var(0)[0] < np.median(x.var(0))
    assert 0 in most_variable([sparse.csr_array(x)], 20)


@pytest.fixture
def little_room(monkeypatch):
    """So that 700 cells are many."""
    for module in "encoders.measurements", "encoders.selection":
        monkeypatch.setattr(f"hastcw.{module}.MOST_DENSE", 20_000)
    monkeypatch.setattr("hastcw.encoders.measurements._COMPONENTS", 16)


@pytest.mark.usefixtures("little_room")
@pytest.mark.parametrize("settings", [{}, ARRAYS], ids=["prior", "tree"])
def test_many_cells_are_reduced_and_the_saved_model_and_its_export_answer_alike(tmp_path, settings):
    run = hastcw.train(counts(100), TREE, columns="label=kind", out=tmp_path / "run", **settings)
    assert (len(run.fitted.encoder.kept), run.fitted.encoder.projects) == (700 // 8, True)
    assert run.classifier.score(QUERY, QUERY.obs["kind"]) > 0.95
    run.export(tmp_path / "model.pt2")
    z = torch.export.load(tmp_path / "model.pt2").module()(torch.tensor(QUERY.X.toarray()))[1]
    np.testing.assert_allclose(z.detach(), run.classifier.transform(QUERY), atol=2e-3)
    if not settings:
        parts = run.feature_evidence(QUERY, "Apple")
        evidence = [one.evidence["Apple"] for one in run.predict(QUERY, evidence=True)]
        np.testing.assert_allclose(parts.sum(axis=1), evidence, atol=1e-4)
        assert parts["(baseline)"].std() < 1e-4


@pytest.mark.usefixtures("little_room")
def test_labels_in_the_projection_do_not_flatter_the_scores():
    held_out = ConceptClassifier().fit(counts(100), np.random.default_rng(0).integers(10, size=700)).held_out_
    assert (held_out.predicted == held_out.labels).mean() < 0.18


def test_a_sparse_matrix_is_never_dense_as_a_whole(monkeypatch):
    for module in "encoders.measurements", "encoders.selection":
        monkeypatch.setattr(f"hastcw.{module}.MOST_DENSE", 100_000)
    labels = np.arange(600) % 2
    x = sparse.hstack(
        [sparse.csr_array(labels[:, None] * 5.0), sparse.random_array((600, 100_000), density=2e-4, rng=0)]
    )
    tracemalloc.start()
    findings, audit = (
        hastcw.check((x, labels)),
        hastcw.audit((x, labels), hastcw.ConceptTree(map(hastcw.Concept, "01", "01"))),
    )
    accuracy = ConceptClassifier().fit(x, labels).score(x, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(findings.samples), accuracy, audit.scores["top1"] > 0.9) == (600, 1, True)
    assert peak < 600 * 100_000 * 4 / 4
