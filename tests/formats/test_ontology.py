import codecs
import gzip
import io
import json
import re
import subprocess
import sys
import warnings

import owlready2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hastcw import HastcwError, HastcwWarning, load_tree
from hastcw.formats.ontology import read_ontology
from tests.formats.owl import writers
from tests.formats.owl.writers import FRUIT, FRUIT_EDGES, WRITERS, Term, edges, names, read

every_syntax = pytest.mark.parametrize("write", WRITERS)


@st.composite
def ontologies(draw):
    """Any edges at all, with cycles and self-loops, and names that each syntax must escape."""
    ids = [f"c{number}" for number in range(draw(st.integers(1, 7)))]
    some = st.lists(st.sampled_from(ids), max_size=3, unique=True)
    name = st.text("ab é木\"\\<>&#!{}=(),:@'", min_size=1, max_size=8).map(str.strip).filter(bool)
    return [Term(id_, draw(name), draw(some), draw(some), id_ != "c0" and draw(st.booleans())) for id_ in ids]


@every_syntax
@settings(max_examples=20)
@given(terms=ontologies())
def test_one_ontology_reads_the_same_in_every_syntax(tmp_path_factory, write, terms):
    live = {term.id: term.name for term in terms if not term.obsolete}
    stated = {(term.id, parent) for term in terms for parent in term.parents + term.genera}
    graph = read(tmp_path_factory.mktemp("ontology"), write(terms))
    assert names(graph) == live
    assert edges(graph) == {
        (child, parent) for child, parent in stated if child != parent and {child, parent} <= {*live}
    }


SAVINGS = {
    "byte-order mark": lambda data: codecs.BOM_UTF8 + data,
    "Windows line ends": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: data.replace(b"\n", b"  \n\n"),
    "gzip": gzip.compress,
}


@every_syntax
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("saved", SAVINGS.values(), ids=SAVINGS)
def test_how_a_file_was_saved_changes_nothing(tmp_path, write, saved):
    graph = read(tmp_path, saved(write(FRUIT).encode()))
    assert edges(graph) == FRUIT_EDGES
    assert names(graph)["apple"] == "Äpfel & <co>"


@every_syntax
def test_a_chain_10000_deep_is_read(tmp_path, write):
    chain = [Term(f"c{depth}", "link", [f"c{depth - 1}"] if depth else []) for depth in range(10_000)]
    (path := tmp_path / "chain.owl").write_text(write(chain))
    assert len(load_tree(path).lineage(writers.NS + "c9999")) == 10_000


@every_syntax
@pytest.mark.filterwarnings("error")
def test_a_file_cut_within_a_statement_is_never_read_in_silence(tmp_path, write):
    whole = write(FRUIT).encode()
    cuts = [cut for cut in range(1, len(whole) - 2) if whole[:cut].rstrip(b" ")[-1:] not in b".\n"]
    for cut in cuts[:: len(cuts) // 20]:
        with pytest.raises((HastcwError, HastcwWarning), match=r"ontology\.owl"):
            read(tmp_path, whole[:cut])


@pytest.mark.parametrize("write", [writers.obo, writers.manchester])
def test_a_cut_that_parses_is_refused_if_it_loses_a_parent(tmp_path, write):
    whole = write(FRUIT)
    with pytest.raises(HastcwError, match=r"looks truncated.*T_fruit"):
        read(tmp_path, whole[: whole.index("quince") + 3])


def test_turtle_cut_within_a_comment_is_refused(tmp_path):
    with pytest.raises(HastcwError, match="looks truncated"):
        read(tmp_path, writers.as_turtle(":a rdfs:subClassOf :b .") + "###  http://purl.obolibr")


def test_a_whole_file_with_no_last_line_end_is_read_with_a_warning(tmp_path):
    with pytest.warns(HastcwWarning, match="middle of a line"):
        assert edges(read(tmp_path, writers.obo(FRUIT).rstrip())) == FRUIT_EDGES


@every_syntax
def test_a_file_whose_classes_are_all_obsolete_is_refused(tmp_path, write):
    with pytest.raises(HastcwError, match="has no classes"):
        read(tmp_path, write([Term("a", "a", obsolete=True)]))


@pytest.mark.parametrize("text", [writers.as_turtle(":near a owl:ObjectProperty ."), '{"a": 1}', "<a b='c'><d/></a>"])
def test_a_file_with_no_classes_is_refused(tmp_path, text):
    with pytest.raises(HastcwError, match="has no classes"):
        read(tmp_path, text)


def test_reading_rdf_xml_imports_no_parser_of_another_syntax(tmp_path):
    (path := tmp_path / "fruit.owl").write_text(writers.rdf_xml(FRUIT), encoding="utf-8")
    program = "import sys, hastcw; hastcw.load_tree(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, path], text=True).split()
    assert "hastcw.formats.owl.rdf_xml" in modules
    assert not {"torch", "owlready2", "pyoxigraph", "pyhornedowl"} & {*modules}


@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
def test_published_ontologies_give_their_known_edges(real_data):
    lists = sorted((real_data / "ontologies" / "expected").glob("*.tsv"))
    assert lists
    for listed in lists:
        tree = load_tree(real_data / "ontologies" / listed.stem)
        found = {f"{concept.id}\t{parent}" for concept in tree for parent in concept.parents}
        assert found == set(listed.read_text(encoding="utf-8").splitlines()), listed.stem


def test_pizza_has_the_same_names_in_seven_syntaxes(real_data):
    first, *others = (read_ontology(path) for path in (real_data / "ontologies").glob("pizza.*"))
    assert [(other.names, other.synonyms) for other in others] == [(first.names, first.synonyms)] * 6


def test_files_that_have_broken_other_tools_are_read_or_refused_as_expected(real_data):
    def short(*pair):
        return tuple(re.split("[#/]", end)[-1].replace(":", "_") for end in pair)

    for name, expected in json.loads((real_data / "cases" / "expected.json").read_text()).items():
        if "refuse" in expected:
            with pytest.raises(HastcwError, match=expected["refuse"][0]):
                load_tree(real_data / "cases" / name)
            continue
        with warnings.catch_warnings(record=True, action="always") as said:
            tree = load_tree(real_data / "cases" / name)
        assert all(any(word in str(each.message) for each in said) for word in expected.get("warn", ())), name
        if "edges" in expected:
            assert {short(c.id, p) for c in tree for p in c.parents} == {short(*e) for e in expected["edges"]}, name
        if "names" in expected:
            assert set(tree.names) == set(expected["names"]), name
        if "concepts" in expected:
            assert len(tree) == expected["concepts"], name


def in_owlready2(data):
    return owlready2.World().get_ontology("http://example.org/given").load(fileobj=io.BytesIO(data), only_local=True)


@pytest.mark.parametrize("whole_world", [False, True])
def test_an_owlready2_ontology_reads_by_the_same_rules_as_its_file(whole_world):
    ontology = in_owlready2(writers.rdf_xml(FRUIT).encode())
    tree = load_tree(ontology.world if whole_world else ontology)
    assert {(c.id.removeprefix(writers.NS), p.removeprefix(writers.NS)) for c in tree for p in c.parents} == FRUIT_EDGES
    assert set(tree.names) == {"Fuji", "Äpfel & <co>", "pome", "fruit"}


def test_an_owlready2_ontology_brings_its_loaded_imports_and_no_other():
    world = owlready2.World()
    upper, lower, other = (world.get_ontology(f"http://example.org/{name}") for name in ("upper", "lower", "other"))
    fruit = type("Fruit", (owlready2.Thing,), {"namespace": upper})
    type("Pear", (fruit,), {"namespace": lower}).label = ['a "pear"\\\nor two']
    type("Leek", (owlready2.Thing,), {"namespace": other})
    lower.imported_ontologies.append(upper)
    assert load_tree(lower).names == ("Fruit", 'a "pear"\\\nor two')


def test_an_owlready2_ontology_that_was_never_loaded_is_refused():
    with pytest.raises(HastcwError, match="unloaded has no classes"):
        load_tree(owlready2.World().get_ontology("http://example.invalid/unloaded.owl"))


@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
@pytest.mark.parametrize("name", ["pizza.owl", "pizza.owx", "pizza.nt"])
def test_the_edges_are_those_that_owlready2_finds(real_data, name):
    def named(expression):
        members = expression.Classes if isinstance(expression, owlready2.And) else [expression]
        return [each.iri for each in members if isinstance(each, owlready2.ThingClass) and each is not owlready2.Thing]

    path = real_data / "ontologies" / name
    expected = {
        (each.iri, parent)
        for each in in_owlready2(path.read_bytes()).classes()
        for expression in [*each.is_a, *(one for one in each.equivalent_to if isinstance(one, owlready2.And))]
        for parent in named(expression)
    }
    assert len(expected) > 90
    assert {(concept.id, parent) for concept in load_tree(path) for parent in concept.parents} == expected
