from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

import hastcw
from hastcw.graph.tree import Concept, ConceptTree
from hastcw.metrics.class_means import ClassMeans
from hastcw.metrics.misplaced import _gains
from hastcw.metrics.support import support
from tests.tiny import clusters
from tests.trees import nested, random_graphs

TREE = nested({group: [f"{group}{number}" for number in range(5)] for group in "abcdef"})


def drawn(tree=TREE, count=6):
    labels = np.repeat(tree.classes, count)
    return clusters(tree, labels[:, None], width=60), labels


def moved(tree, **parents):
    return tree.but(
        concepts=[replace(c, parent=parents[c.id], parents=(parents[c.id],)) if c.id in parents else c for c in tree]
    )


def predicted(means, ancestors, row, place, ratio):
    """A Gaussian process's mean at `place`, from all the classes but one. The grand mean has a vague prior."""
    others = np.delete(ancestors, row, 0)
    covariance = np.eye(len(others)) + ratio * others @ others.T + 1e7
    return (ratio * others @ place + 1e7) @ np.linalg.solve(covariance, np.delete(means, row, 0))


@settings(max_examples=30)
@given(random_graphs(min_size=8))
def test_misses_and_moves_are_those_of_a_process_that_is_fitted_without_the_class(tree):
    positions, rng = tree.positions(tree.ids), np.random.default_rng(0)  # inner concepts are classes too
    classes = ClassMeans.of(rng.normal(size=(len(tree), 5)), positions, tree, rng)
    means, ancestors, lines = classes.means, classes.ancestors.toarray(), tree.membership.matrix.toarray()
    misses = [means[row] - predicted(means, ancestors, row, ancestors[row], 0.6) for row in positions]
    np.testing.assert_allclose(classes.leave_one_out(0.6) @ means, misses, atol=1e-4)
    for row, parent, places, gains in _gains(classes, 0.6):
        kept = [one for one in tree.relations.parents[row] if one not in (parent, -1)]
        for place, gain in zip(places, gains, strict=True):
            new_line = lines[[place, *kept]].max(0)[classes.wider]
            miss = means[row] - predicted(means, ancestors, row, new_line, 0.6)
            assert gain == pytest.approx(np.log(misses[row] @ misses[row] / (miss @ miss)), abs=1e-3)


def test_a_true_tree_is_supported_in_any_models_features():
    x, labels = drawn()
    scores = hastcw.score(x * np.geomspace(1e-9, 1e9, 60), labels, TREE)
    # A group's step and a class's own vary alike. 25 of the 29 other classes have another group's step.
    # With four siblings, a fifth of that stays unexplained.
    assert scores["support_low"] < scores["support"] == pytest.approx(1 - 1.2 / (1 + 25 / 29), abs=0.08)
    assert scores.is_supported
    assert scores.chance("support") < 0.02
    assert scores.misplaced == []
    assert all(row.support > 0.3 and row.support_p < 0.01 for row in scores.concepts if row.depth == 1)


def test_shuffled_trees_seldom_pass_the_test():
    (x, labels), tree = drawn(small := nested({group: [group + end for end in "xyz"] for group in "abcd"})), small
    deals = (np.random.default_rng(seed).permutation(tree.positions(tree.classes)) for seed in range(40))
    found = [support(x, np.repeat(deal, 6), tree) for deal in deals]
    assert sum(one.p_value <= 0.05 for one in found) <= 5
    assert np.mean([one.value for one in found]) < 0.03
    assert not any(one.misplaced for one in found if one.p_value > 0.05)
    assert support(x, tree.positions(labels), tree).p_value < 0.01


def test_a_concept_that_gathers_strangers_has_no_support_of_its_own():
    strays = {f"{group}0": "misc" for group in "abcde"}
    tree = moved(TREE.but(concepts=[*TREE, Concept("misc", "misc")]), **strays)
    scores = hastcw.score(*drawn(), tree)
    assert [row.id for row in scores.concepts if row.depth == 1 and row.support_p > 0.05] == ["misc"]
    assert len(scores.misplaced) >= 4
    assert all(one.id in strays and one.suggested == one.id[0] for one in scores.misplaced)


def test_a_moved_class_is_asked_about_with_its_own_samples():
    x, labels = drawn()
    with pytest.warns(hastcw.HastcwWarning, match="left out"):
        (one,) = hastcw.score(x, [None, None, *labels[2:]], moved(TREE, b3="e")).misplaced
    assert str(one) == "Does b3 belong under b, and not e?"
    assert (one.parent, one.suggested) == ("e", "b")
    assert labels[list(map(int, one.examples))].tolist() == ["b3"] * 4


def test_every_parent_counts_and_only_the_wrong_one_is_doubted():
    crops, ills = [f"crop{at}" for at in range(5)], [f"ill{at}" for at in range(5)]
    classes = [Concept(f"{crop} {ill}", f"{crop} {ill}", crop, (crop, ill)) for crop in crops for ill in ills]
    tree = ConceptTree([*(Concept(id_, id_) for id_ in crops + ills), *classes], all_parents=True)
    x, labels = drawn(tree)
    by_crop = ConceptTree([*(Concept(id_, id_) for id_ in crops), *classes])
    assert hastcw.score(x, labels, tree)["support"] > hastcw.score(x, labels, by_crop)["support"] + 0.15
    wrong = tree.but(concepts=[replace(c, parents=("crop1", "ill4")) if c.id == "crop1 ill2" else c for c in tree])
    first = hastcw.score(x, labels, wrong).misplaced[0]
    assert (first.id, first.parent, first.suggested) == ("crop1 ill2", "ill4", "ill2")


@pytest.mark.parametrize(
    ("nesting", "reason"), [(list("abcd"), "groups none"), ({"p": ["a", "b"], "q": ["c", "d"]}, "too few to tell")]
)
def test_a_test_that_could_not_say_yes_says_neither(nesting, reason):
    scores = hastcw.score(*drawn(nested(nesting)), nested(nesting))
    assert scores.is_supported is None
    assert reason in scores.reasons["support"]


def test_a_true_tree_gets_a_short_list_with_few_features_too():
    labels = np.repeat(TREE.classes, 6)
    found = [
        support(clusters(TREE, labels[:, None], width=width), TREE.positions(labels), TREE) for width in (6, 10, 20)
    ]
    assert any(one.p_value <= 0.05 for one in found)
    assert max(len(one.misplaced) for one in found) <= 3


def test_children_that_share_classes_are_no_evidence_for_their_parent():
    classes = [Concept(f"c{at}", f"c{at}", f"k{at % 4}", (f"k{at % 4}", f"k{(at + 1) % 4}")) for at in range(12)]
    wider = [Concept("R", "R"), *(Concept(f"k{at}", f"k{at}", "R", ("R",)) for at in range(4))]
    tree = ConceptTree([*wider, *classes, *(Concept(f"o{at}", f"o{at}") for at in range(12))], all_parents=True)
    draws = (np.random.default_rng(seed).normal(size=(24, 50)) for seed in range(10))
    assert sum(support(x, tree.positions(tree.classes), tree).p_values["R"] <= 0.05 for x in draws) <= 2


def test_rare_classes_change_places_only_with_each_other():
    labels, rng = np.repeat(TREE.classes, [2] * 5 + [40] * 25), np.random.default_rng(0)
    classes = ClassMeans.of(rng.normal(size=(len(labels), 20)), TREE.positions(labels), TREE, rng)
    order = classes.shuffle(rng)
    assert sorted(order[:5]) == list(range(5))
    assert sorted(order[5:]) == list(range(5, 30)) != order[5:].tolist()
