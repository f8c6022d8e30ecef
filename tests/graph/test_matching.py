import json

import numpy as np
import pytest

from hastcw.errors import HastcwError, HastcwWarning
from hastcw.graph.concept_graph import OBO
from hastcw.graph.matching import check_matches, found, match_labels, suggested_map
from hastcw.graph.tree import Concept, ConceptTree

APPLE, PLUM = OBO + "ZZ_1", "http://example.org/fruit#K2"
TREE = ConceptTree(
    [
        Concept(APPLE, "apple", synonyms=("Malus", "plum")),
        Concept(PLUM, "plum"),
        Concept("g", "granny smith", APPLE),
        Concept("h1", "healthy", APPLE),
        Concept("h2", "healthy", PLUM),
        Concept("v1", "1.10"),
        Concept("v2", "110"),
    ],
    prefixes={"fr": "http://example.org/fruit#"},
)


def match(classes, label_map=None, skip=False):
    check_matches(TREE, matches := match_labels(TREE, classes, label_map), skip, "the remedy")
    return found(matches)


@pytest.mark.parametrize(
    ("label", "id_"),
    [
        *((label, APPLE) for label in [APPLE, "ZZ:1", "zz_1", "APPLE", "malus"]),
        *((label, PLUM) for label in ["fr:K2", "K2", "Plum"]),
        *((label, "g") for label in ["Granny-Smith", "granny_smith", "GrannySmith"]),
        ("Plum/healthy", "h2"),
        ("1_10", "v1"),
    ],
)
def test_a_label_matches_by_id_then_name_then_synonym(label, id_):
    assert match([label]) == {label: id_}


def test_near_misses_and_ambiguous_labels_are_refused_together():
    faults = r"(?s)2 of 3.*'aple' matches no concept; did you mean apple \(ZZ:1\).*'healthy' is ambiguous.*the remedy"
    with pytest.raises(HastcwError, match=faults):
        match(["aple", "plum", "healthy"])


def test_with_a_map_only_its_labels_match():
    with pytest.warns(HastcwWarning, match="no concept for 'plum'"):
        assert match(["Class-A", "plum"], {"class a": "ZZ:1"}, skip=True) == {"Class-A": APPLE}


def test_skipping_every_label_is_refused():
    with pytest.raises(HastcwError, match="1 of 1"):
        match(["quince"], skip=True)


def test_a_suggested_map_marks_its_guesses():
    rows = suggested_map(TREE, match_labels(TREE, ["plum", "aple", "=cmd()"], None))
    assert [list(row.values()) for row in rows] == [
        ["plum", "fr:K2", "plum", ""],
        ["aple", "ZZ:1", "apple", "GUESS"],
        ["=cmd()", "", "", "nothing like it"],
    ]


def test_a_search_lists_names_before_synonyms():
    assert TREE.lookup.search("PLUM") == [PLUM, APPLE]
    assert TREE.lookup.search("smith gran") == ["g"]


def flat(*names):
    return ConceptTree(Concept(name, name) for name in names)


@pytest.mark.parametrize(
    ("signed", "respelled", "other"),
    [
        ("CD4- T cell", "cd4-_t_cell", "CD4 T cell"),
        ("CD4⁻ T cell", "CD4– T cell", "CD4 T-cell"),
        ("CD4-CD8+", "CD4- CD8+", "CD4 CD8+"),
        ("p53+/- mouse", "P53+/−_mouse", "p53+ mouse"),
        ("Rh-", "rh -", "Rh"),
        ("-20 C", "−20C", "20 C"),
        ("(-)-menthol", "(-) Menthol", "menthol"),
        ("lobe II'", "Lobe-II'", "lobe II"),
    ],
)
def test_a_sign_is_part_of_a_name(signed, respelled, other):
    assert (flat(other).meanings(signed), flat(signed).meanings(other)) == ([], [])
    assert flat(signed, other).meanings(respelled) == [signed]


@pytest.mark.parametrize("label", ["Tomato - late blight", "Tomato_-_late-blight", "tomato--late_blight\0"])
def test_a_dash_between_words_is_no_sign(label):
    assert flat("Tomato late blight").meanings(label) == ["Tomato late blight"]


@pytest.mark.parametrize(("padded", "bare"), [("011", "11"), ("1.10", "1.1")])
def test_a_number_that_may_have_lost_its_zeros_is_ambiguous_at_every_entry_point(padded, bare):
    tree, message = flat(padded, bare, "7"), f"'{bare}' is ambiguous, as a number loses its zeros: it may be {padded}"
    for label_map in None, {bare: bare}:
        with pytest.raises(HastcwError, match=message):
            check_matches(tree, match_labels(tree, [bare], label_map), False, "")
    with pytest.raises(HastcwError, match=message):
        tree.with_combinations([bare, "7"])
    with pytest.raises(HastcwError, match=message):
        tree.positions(np.array([json.loads(bare)]))


def test_a_code_is_exact_beside_one_that_kept_its_zeros_or_in_angle_brackets():
    tree = flat("011", "11", "05")
    assert found(match_labels(tree, ["11", "05"], None)) == {"11": "11", "05": "05"}
    assert found(match_labels(tree, ["11"], {"11": "<11>"})) == {"11": "11"}
    rows = suggested_map(tree, match_labels(tree, ["11", "5"], None))
    assert [(row["concept"], row["note"][:5]) for row in rows] == [("<011>", "GUESS"), ("05", "GUESS")]


def test_the_name_with_the_fewest_other_words_is_suggested_first():
    tree = flat("dried sweet red apple ring", "red apple tree", "rod", "apple, red")
    assert [*tree.lookup.near("Red-Aple", 2)] == ["apple, red", "red apple tree"]


@pytest.mark.parametrize(("others", "meant"), [(["oak", "birch"], "ash tree"), (["lava", "pumice"], "volcanic ash")])
def test_the_other_labels_say_which_of_two_namesakes_is_meant(others, meant):
    branches = {"plant": ["oak", "birch", "ash tree"], "rock": ["lava", "pumice", "volcanic ash"]}
    below = [Concept(name, name, top) for top, names in branches.items() for name in names]
    tree = ConceptTree([*(Concept(top, top) for top in branches), *below])
    first, *_ = suggested_map(tree, match_labels(tree, ["ash", *others], None))
    assert (first["concept"], first["note"][:5]) == (meant, "GUESS")
