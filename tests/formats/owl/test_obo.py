import pytest

from hastcw import HastcwError
from tests.formats.owl.writers import NS, edges, names, read

OBO = "http://purl.obolibrary.org/obo/"


def test_only_is_a_between_terms_is_an_edge(tmp_path):
    text = """[Typedef]
        id: T:near
        is_a: T:related

        [Term]
        id: T:a ! the first
        is_a: T:b {source="x"} ! the second
        relationship: part_of T:z
        union_of: T:y
        equivalent_to: T:x

        [Instance]
        id: T:i
        instance_of: T:a
    """
    graph = read(tmp_path, text)
    assert (list(names(graph)), edges(graph)) == (["a"], {("a", "b")})


def test_names_lose_comments_and_modifiers_and_only_exact_synonyms_count(tmp_path):
    text = r"""[Term]
        id: T:a
        name: 2-{[4-methyl]oxy}ol \! {source="x"} ! a comment
        def: "Says \"hi\"! Twice." [PMID:1]
        synonym: "exact" EXACT []
        synonym: "broad" BROAD []
        exact_synonym: "old style" []
        alt_id: T:old
    """
    graph = read(tmp_path, text)
    assert names(graph) == {"a": "2-{[4-methyl]oxy}ol !"}
    assert set(graph.synonyms[NS + "a"]) == {"exact", "old style", "T:old"}
    assert graph.descriptions[NS + "a"] == 'Says "hi"! Twice.'


@pytest.mark.parametrize(
    ("id_", "iri"),
    [
        ("PO:0009001", OBO + "PO_0009001"),
        ("leaf", OBO + "plants#leaf"),
        ("EX:1", "http://example.org/ex/1"),
        ("https://example.org/a", "https://example.org/a"),
    ],
)
def test_an_id_is_expanded_to_its_iri(tmp_path, id_, iri):
    header = "ontology: plants\nidspace: EX http://example.org/ex/\n"
    assert list(read(tmp_path, f"{header}\n[Term]\nid: {id_}\n").names) == [iri]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("name: a", "at line 1 must have one id"),
        ("id: T:a\nid: T:b", "at line 1 must have one id"),
        ("id: T:a\nis_a", "line 3 is not of the form"),
        ("id: T:a\nis_a T:b", "line 3 is not of the form"),
        ('id: T:a\ndef: "cut', "line 3 has no closing quote"),
    ],
)
def test_a_damaged_stanza_is_refused_with_its_line(tmp_path, lines, cause):
    with pytest.raises(HastcwError, match=cause):
        read(tmp_path, f"[Term]\n{lines}\n")


def test_a_line_that_ends_in_a_backslash_goes_on(tmp_path):
    graph = read(tmp_path, "[Term]\nid: T:a\nname: pome \\\nfruit\ncomment: C:\\\\\nis_a: T:b\n")
    assert (names(graph)["a"], edges(graph)) == ("pome fruit", {("a", "b")})
