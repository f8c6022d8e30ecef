from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from scipy.cluster.hierarchy import linkage, to_tree

from hastcw.metrics.dendrogram import dendrogram_purity
from hastcw.metrics.points import Points
from tests.metrics.oracles import cases, mean
from tests.trees import nested


def _purity(z, labels, tree):
    return dendrogram_purity(Points.of(z), tree.positions(labels), np.random.default_rng(0))


@given(cases(min_images=5))
def test_purity_equals_a_loop_over_the_pairs_of_each_class(case):
    assume(1 < len(set(case.labels)) < len(case.labels))
    clusters = sorted((node.pre_order() for node in to_tree(linkage(case.z, "average"), rd=True)[1]), key=len)
    expected = mean(
        np.mean(case.labels[next(rows for rows in clusters if a in rows and b in rows)] == case.labels[a])
        for a, b in combinations(range(len(case.z)), 2)
        if case.labels[a] == case.labels[b]
    )
    assert _purity(case.z, case.labels, case.tree).value == pytest.approx(expected)


def test_a_file_sorted_by_class_gains_nothing_from_equal_latents():
    z = np.zeros((201, 1))
    z[0] = 1
    purity = _purity(z, ["a"] * 101 + ["b"] * 100, nested(["a", "b"]))
    assert purity.value == pytest.approx(0.5, abs=0.05)
    assert purity.chance == pytest.approx(0.5, abs=0.05)
