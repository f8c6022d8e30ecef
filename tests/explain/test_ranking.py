import re

import numpy as np
import pytest
from scipy.stats import ttest_rel

from hastcw.explain.ranking import rankings
from tests.explain.studies import made_up
from tests.trees import nested

TREE = nested({"Apple": ["Fuji", "Gala"], "Pear": ["Anjou", "Bosc"]})
LABELS = ["Fuji", "Gala", "Anjou", "Bosc"] * 100
BROTHER = {"Fuji": "Gala", "Gala": "Fuji", "Anjou": "Bosc", "Bosc": "Anjou"}


def _run(name, wrong, tree=TREE, order=range(400), **options):
    """It takes the samples with these numbers for their brothers."""
    labels = [LABELS[number] for number in order]
    given = [BROTHER[LABELS[number]] if number in wrong else LABELS[number] for number in order]
    return made_up(tree, labels, given, name=name, ids=[f"/{name}/data/{number}" for number in order], **options)


def _top1(*studies):
    (ranking,) = rankings(list(studies))
    return ranking.table["top1"]


def test_a_small_lead_on_the_same_samples_is_a_win_though_the_runs_own_intervals_overlap():
    first, second = _run("first", range(120)), _run("second", range(132))
    assert first.scores.interval("top1")[0] < second.scores["top1"]
    assert rankings([second, first])[0].words == "first is better."
    ends = [float(end) / 100 for end in re.findall(r"-[\d.]+", _top1(first, second)[1].gap.replace("−", "-"))[1:]]
    expected = ttest_rel(*(1.0 * (np.arange(400) >= wrong) for wrong in (132, 120))).confidence_interval()
    assert ends == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize("wrong", [range(120), range(122), range(200, 332)])
def test_the_same_answers_a_tiny_lead_and_a_lead_within_the_noise_are_ties(wrong):
    (ranking,) = rankings([_run("first", range(120)), _run("second", wrong)])
    assert ranking.words == "These samples cannot tell them apart."
    assert [remark[:11] for remark in ranking.remarks] == ["They tie at"]


def test_samples_are_paired_by_their_names_and_not_their_places():
    shuffled = np.random.default_rng(0).permutation(400).tolist()
    assert _top1(_run("first", range(120)), _run("second", range(132), order=shuffled))[1].behind


def test_a_lead_that_comes_from_one_group_is_a_tie():
    groups = [str(number // 12) for number in range(400)]
    assert not _top1(_run("first", range(120), groups=groups), _run("second", range(132), groups=groups))[1].behind


def test_runs_that_lead_at_different_things_are_each_told_at_what():
    ideal = TREE.membership.matrix[TREE.positions(LABELS)].toarray() + np.random.default_rng(0).normal(0, 0.1, (400, 6))
    (ranking,) = rankings([_run("exact", range(8)), _run("tidy", range(100), z=ideal), _run("poor", range(100))])
    assert ranking.words == "It depends on what you need."
    assert ranking.remarks[0] == "exact leads at getting the answer right and finding each label."
    assert ranking.remarks[1].startswith("tidy leads at giving each concept an axis")


def test_only_what_is_like_for_like_is_compared():
    first, flat = _run("first", range(8)), _run("flat", range(80), nested(list(BROTHER)))
    (ranking,) = rankings([first, _run("part", range(8), order=range(200)), flat])
    assert ranking.studies == [first, flat]
    assert list(ranking.table) == ["top1", "macro_f1"]
    assert rankings([first, made_up(TREE, sorted(LABELS), ids=first.ids)]) == []
