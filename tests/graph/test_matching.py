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
