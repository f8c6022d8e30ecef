import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings

from hastcw.graph.tree import Concept, ConceptTree
from hastcw.metrics.catalogue import CORE
from hastcw.metrics.latents import Latents
from hastcw.metrics.scoring import core_scores, score
from tests.metrics import oracles
from tests.metrics.oracles import Case, cases, clustered
from tests.trees import nested, orchard


@given(cases())
def test_core_metrics_equal_plain_loops(case):
    assert case.score(core_scores) == pytest.approx(oracles.core(case))


@given(cases(ties=True))
def test_core_metrics_equal_plain_loops_when_distances_tie(case):
    assert case.score(core_scores) == pytest.approx(oracles.core(case))


@given(cases(graphs=True, min_images=10))
def test_core_metrics_equal_plain_loops_with_several_parents(case):
    assert case.score(core_scores) == pytest.approx(oracles.core(case))


@settings(max_examples=20)
@given(cases(ties=True) | cases(graphs=True))
def test_any_input_gives_strict_json_and_a_reason_for_every_null(case):
    scores = case.score()
    flat = json.loads(json.dumps(scores.flat(), allow_nan=False))
    assert all(flat[f"{key}_reason"] for key, value in flat.items() if value is None)
    assert {key: flat[key] for key in CORE} == case.score(core_scores)


@pytest.mark.parametrize(("seed", "ties", "most_parents"), [(0, False, 3), (1, True, 1)])
def test_core_metrics_agree_with_the_second_opinion(real_data, tmp_path, seed, ties, most_parents):
    rng, concepts = np.random.default_rng(seed), []
    for i in range(40):
        drawn = rng.integers(-1, (i + 1) // 2, most_parents)
        parents = tuple(dict.fromkeys(f"c{parent}" for parent in drawn if parent >= 0))
        concepts.append(Concept(f"c{i}", f"c{i}", next(iter(parents), None), parents))
    tree = ConceptTree(concepts, all_parents=most_parents > 1)
    z = rng.integers(2, size=(600, 48)) if ties else rng.normal(size=(600, 48))
    z[:, 3] = 1
    latents = Latents(z.astype(np.float32), rng.choice(tree.ids[2:], 600), rng.choice(tree.ids, 600), axes=tree.axes)
    latents.save(tmp_path / "latents.npz")
    (tmp_path / "tree.json").write_text(tree.to_json())
    command = [sys.executable, real_data.parent / "tools" / "rescore.py", "latents.npz", "tree.json"]
    expected = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)

    scores = latents.score(tree)

    assert None not in expected.values()
    assert {key: scores[key] for key in CORE} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_metrics_do_not_depend_on_the_latents_scale_or_origin(scale, offset):
    case = clustered(orchard(), per_class=4, noise=0.7, seed=0)
    expected = oracles.core(case)
    case.z = case.z * scale + offset
    assert case.score(core_scores) == pytest.approx(expected, abs=1e-5)


def test_latents_alone_get_the_distances_and_reasons_for_the_rest():
    case = clustered(orchard(), per_class=4, noise=0.5, seed=0)
    scores = score(case.z, case.labels, case.tree)
    given = {metric.key for metric in scores.metrics if scores[metric.key] is not None}
    assert given - {"support"} == {
        "cpcc",
        "brother_cousin",
        "parent_uncle",
        "r_precision",
        "distortion",
        "dendrogram_purity",
    }
    assert "`predicted`" in scores.reasons["top1"]
    assert "`axes`" in scores.reasons["axis_auc"]


def test_a_flat_tree_has_no_cousins_and_says_so():
    scores = clustered(nested(["a", "b", "c"]), per_class=4, noise=0.1, seed=0).score()
    assert scores["brother_cousin"] is scores["cpcc"] is scores["parent_uncle"] is None
    assert "cousin" in scores.reasons["brother_cousin"]
    assert "equally far apart in the tree" in scores.reasons["cpcc"]
    assert scores["top1"] == scores["axis_auc"] == 1


def test_a_collapsed_model_gets_no_credit():
    case = clustered(orchard(), per_class=3, noise=0, seed=0)
    case.z = np.full_like(case.z, 0.1)
    scores = case.score()
    assert (scores["brother_cousin"], scores["parent_uncle"], scores["axis_auc"]) == (0, 0, 0.5)
    assert scores["cpcc"] is scores["distortion"] is scores["dendrogram_purity"] is scores["axis_correlation"] is None


def test_one_image_is_scored():
    scores = Case(nested(["a"]), np.ones((1, 1)), np.array(["a"]), np.array(["a"]), ["a"]).score()
    assert {key: scores[key] for key in CORE if scores[key] is not None} == {"top1": 1}
    assert [(row.name, row.images) for row in scores.concepts] == [("a", 1)]


def test_chance_levels_are_those_of_a_model_that_ignores_the_tree():
    tree = nested({a: {a + b: [a + b + c for c in "xyz"] for b in "klm"} for a in "abc"})
    case = clustered(tree, per_class=6, noise=0.2, seed=0)
    case.predicted = np.roll(case.labels, 1)
    scores = case.score(trained_on_tree=False)
    assert min(scores["cpcc"], scores["brother_cousin"], scores["axis_auc"]) > 0.8
    assert scores.chance("cpcc") == pytest.approx(0, abs=0.05)
    assert scores.chance("brother_cousin") == pytest.approx(0.5, abs=0.05)
    assert scores.chance("axis_auc") == pytest.approx(0.5, abs=0.03)
    assert scores.chance("top1") == pytest.approx(1 / 27)
    # Of a class's 26 others, 2 meet it at height 1, 6 at height 2 and 18 at height 3.
    assert scores.chance("mistake_severity") == pytest.approx((2 + 12 + 54) / 26, abs=0.15)


def test_latents_with_axes_for_wider_concepts_are_no_evidence_for_the_tree():
    scores = clustered(orchard(), per_class=5, noise=0.6, seed=0).score()
    assert scores["cpcc"] > 0.5
    assert scores["support"] is scores.is_supported is scores.chance("cpcc") is scores.chance("axis_auc") is None
    assert "trained on the tree" in scores.reasons["cpcc_shuffled"]
    assert scores.chance("top1") is not None


def test_the_seed_fixes_the_result():
    case = clustered(orchard(), per_class=5, noise=0.6, seed=0)
    first, again, other = case.score(), case.score(), case.score(seed=1)
    assert first == again
    assert first["cpcc"] == other["cpcc"]
    assert first["hierarchical_f1_shuffled"] != other["hierarchical_f1_shuffled"]
    assert not first.notes


def test_whatever_is_sampled_says_so_with_the_seed(monkeypatch):
    monkeypatch.setattr("hastcw.metrics.triples.EXACT_SAMPLES", 10)
    monkeypatch.setattr("hastcw.metrics.centroids.MOST_CLASSES", 6)
    monkeypatch.setattr("hastcw.metrics.dendrogram.MOST_SAMPLES", 100)
    monkeypatch.setattr("hastcw.metrics.scoring._SHUFFLE_SAMPLES", 100)
    scores = clustered(orchard(), per_class=120, noise=0.6, seed=0).score(seed=7)
    assert set(scores.notes) == {"brother_cousin", "cpcc", "distortion", "dendrogram_purity", "shuffled"}
    assert all(scores.flat()[f"{key}_note"].startswith("sampled with seed 7") for key in scores.notes)


def test_scoring_does_not_import_torch():
    code = "import sys, hastcw.metrics.scoring, hastcw.metrics.latents; print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
