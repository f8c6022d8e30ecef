import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings

from hastcw.graph.tree import Concept, ConceptTree
from hastcw.metrics.scoring import score
from tests.metrics import oracles
from tests.metrics.oracles import Family, cases, clustered, mean
from tests.trees import TOP, nested, orchard


@settings(max_examples=15)
@given(cases(min_images=10))
def test_each_row_equals_plain_loops(case):
    family, pairs, rows = Family(case.tree), oracles.class_pairs(case), case.score().concepts
    aucs, brother_aucs = (oracles.aucs(case, among_brothers=among) for among in (False, True))
    depth_first = [c for c in nx.dfs_preorder_nodes(family.graph, TOP) if c != TOP and oracles.under(case, c).any()]
    assert [row.id for row in rows] == depth_first
    for row in rows:
        predicted = case.predicted[oracles.under(case, row.id)]
        own = {a if b == row.id else b: pair for (a, b), pair in pairs.items() if row.id in (a, b)}
        assert (row.images, row.depth) == (len(predicted), len(family.path(row.id)))
        assert row.accuracy == pytest.approx(mean(family.is_under(c, row.id) for c in predicted))
        assert (row.axis_auc, row.axis_auc_brothers) == pytest.approx((aucs.get(row.id), brother_aucs.get(row.id)))
        assert row.cpcc == pytest.approx(oracles.correlation(own.values()))
        assert row.brother_cousin == pytest.approx(mean(oracles.triples_right(case, row.id)))
        assert row.nearest == min(own, key=own.get, default=None)


def test_a_class_that_sits_in_the_wrong_branch_needs_attention_first():
    case = clustered(orchard(), per_class=10, noise=0.1, seed=0)
    case.z[case.labels == "Bosc"] = case.z[case.labels == "Parkinsonia"]
    case.predicted[case.labels == "Bosc"] = "Parkinsonia"
    worst = case.score().weakest_concepts()[0]
    assert (worst.name, worst.accuracy, worst.nearest, worst.mistaken_for) == ("Bosc", 0, "Parkinsonia", "Parkinsonia")


def test_a_label_that_is_only_missed_is_mistaken_for_nothing():
    tree = nested({"Fungus": ["Rust", "Mould"], "Miner": None, "Burn": None})
    answers = (
        [("Rust|Miner", "Miner")] * 3 + [("Mould|Miner", "Miner")] * 2 + [("Mould|Miner", "Burn|Miner"), ("Burn", "")]
    )
    labels, predicted = map(list, zip(*answers, strict=True))
    rows = score(np.eye(7), labels, tree, predicted=predicted).concepts
    assert {row.name: (row.accuracy, row.mistaken_for) for row in rows} == {
        "Fungus": (0, "Burn"),
        "Rust": (0, None),
        "Mould": (0, "Burn"),
        "Miner": (1, None),
        "Burn": (0, None),
    }


def test_concepts_that_share_a_name_are_told_apart():
    leaves = [Concept(f"{plant}/healthy", "healthy", plant) for plant in ("Plum", "Fig")]
    tree = ConceptTree([Concept("Plum", "Plum"), Concept("Fig", "Fig"), *leaves])
    rows = score(np.eye(2), ["Plum/healthy", "Fig/healthy"], tree).concepts
    assert [row.name for row in rows] == ["Plum", "healthy (Plum/healthy)", "Fig", "healthy (Fig/healthy)"]
