from collections import Counter

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hastcw import HastcwError
from hastcw.explain.study import studies_of
from tests.explain.studies import made_up
from tests.trees import TOP, as_networkx, diseases, orchard, random_trees


@given(random_trees())
def test_a_concepts_span_holds_exactly_its_subtree(tree):
    study, graph = made_up(tree), as_networkx(tree)
    for id_, (start, stop) in zip(tree.ids, study.spans, strict=True):
        inside = {other for other, rank in zip(tree.ids, study.rank, strict=True) if start <= rank < stop}
        assert inside == nx.descendants(graph, id_) | {id_}


@given(random_trees(), st.integers(2, 12))
def test_each_class_is_in_the_group_above_it_and_is_left_out_only_if_groups_run_out(tree, most):
    groups, group = made_up(tree).groups(most)
    assert min(2, len(tree.classes)) <= len(groups) <= most
    for id_ in tree.classes:
        above = [at for at, g in enumerate(groups) if tree.ids[g] in nx.shortest_path(as_networkx(tree), TOP, id_)]
        assert [group[tree.ids.index(id_)]] == above or (not above and len(groups) == most)


def test_groups_are_the_classes_when_all_fit():
    tree = orchard()
    groups, _ = made_up(tree).groups(7)
    assert [tree.ids[at] for at in groups] == ["Fuji", "Melrose", "Anjou", "Bosc", "Mango", "Snake Weed", "Parkinsonia"]


def test_a_branch_that_no_class_is_drawn_under_is_no_group():
    tree = diseases()
    assert [tree.ids[at] for at in made_up(tree).groups(3)[0]] == ["Tomato", "Potato"]


def test_a_sample_keeps_rare_classes_whole_and_says_that_it_is_one():
    study = made_up(orchard(), ["Fuji"] * 100 + ["Mango"] * 50 + ["Bosc"] * 2)
    study.most_dots = 22
    assert Counter(study.names[label] for label in study.labels[study.dots]) == {"Fuji": 10, "Mango": 10, "Bosc": 2}
    assert "22 of the 152" in study.dots_note


def test_an_unknown_concept_is_refused_with_a_suggestion():
    with pytest.raises(HastcwError, match="Melrose"):
        made_up(orchard()).find("Melrse")


def test_a_run_that_is_given_twice_appears_once(head):
    assert [study.name for study in studies_of([head, head.folder, str(head.folder)])] == ["head"]
