from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given

from hastcw.metrics.centroids import Centroids, distortion
from hastcw.metrics.points import Points
from hastcw.metrics.scoring import score
from tests.metrics.oracles import cases, class_pairs, clustered, correlation
from tests.trees import nested, orchard


@given(cases(min_images=5))
def test_distortion_is_the_least_mean_relative_gap_over_all_scales(case):
    assume(len(set(case.labels)) > 2)
    latent, tree = np.array(list(class_pairs(case).values())).T
    # The gap is piecewise linear in the scale, so it is least at a scale that fits one pair exactly.
    expected = min(np.mean(np.abs(scale * latent - tree) / tree) for scale in tree / latent)
    centroids = Centroids.of(Points.of(case.z), case.tree.positions(case.labels), case.tree, np.random.default_rng(0))
    assert distortion(centroids).value == pytest.approx(expected)


def test_a_chain_laid_along_a_line_is_perfect():
    scores = score([[0], [7], [14], [21]], list("abcd"), nested({"a": {"b": {"c": ["d"]}}}))
    assert (scores["cpcc"], scores["distortion"]) == pytest.approx((1, 0))


def test_cpcc_before_the_gain_is_that_of_the_unscaled_latents():
    case = clustered(orchard(), per_class=3, noise=0.3, seed=0)
    gain = np.random.default_rng(0).uniform(0.1, 5, case.z.shape[1])
    scores = replace(case, z=case.z * gain).score(gain=gain)
    assert scores["cpcc_before_gain"] == pytest.approx(correlation(class_pairs(case).values()))
    assert scores["cpcc"] != pytest.approx(scores["cpcc_before_gain"], abs=0.01)
