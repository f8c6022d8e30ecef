import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hastcw.errors import HastcwWarning
from hastcw.graph.concept_graph import OBO, cycles, iri_end, merged
from tests.graphs import graph_of


def test_a_cycle_is_merged_into_its_smallest_id():
    with pytest.warns(HastcwWarning, match="b = c"):
        graph = graph_of("d < c < b < c", "c < a").tidied()
    assert graph.parents == {"d": ["b"], "b": ["a"]}
    assert "c" in graph.synonyms["b"]


def test_an_undeclared_parent_is_kept_with_a_warning():
    graph = graph_of("a")
    graph.link("a", "http://example.org/x#Top")
    with pytest.warns(HastcwWarning, match="Top"):
        assert list(graph.tidied().names.values()) == ["a", "Top"]


def test_a_concept_that_one_source_retires_is_left_out_of_all():
    newer = graph_of("b")
    newer.retired["b"] = []
    with pytest.warns(HastcwWarning, match="obsolete.*c under b"):
        graph = merged([graph_of("c < b < a"), newer]).tidied()
    assert (set(graph.names), graph.parents) == ({"a", "c"}, {})


def test_a_concept_under_an_obsolete_one_of_another_source_goes_under_its_successor():
    ontology = graph_of(OBO + "ZZ_3")
    ontology.retired = {OBO + "ZZ_1": ["ZZ:2"], OBO + "ZZ_2": [OBO + "ZZ_3", OBO + "ZZ_1"]}
    assert merged([graph_of("quince < ZZ:1"), ontology]).tidied().parents == {"quince": [OBO + "ZZ_3"]}


def test_a_prefixed_id_merges_with_its_iri():
    ontology = graph_of()
    ontology.add(OBO + "ZZ_1", "fruit")
    graph = merged([graph_of("quince < ZZ:1"), ontology]).tidied()
    assert graph.names == {"quince": "quince", OBO + "ZZ_1": "fruit"}
    assert graph.parents == {"quince": [OBO + "ZZ_1"]}


@pytest.mark.parametrize(("id_", "end"), [("http://x.org/a#b", "b"), ("http://x.org/a/", "a"), ("AC/DC", "AC/DC")])
def test_only_an_iri_is_cut_to_its_end(id_, end):
    assert iri_end(id_) == end


@given(st.dictionaries(st.sampled_from("abcdef"), st.lists(st.sampled_from("abcdef"), max_size=2)))
def test_the_concepts_in_cycles_are_those_that_networkx_finds(parents):
    graph = nx.DiGraph((child, parent) for child in parents for parent in parents[child])
    assert set().union(*cycles(parents)) == set().union(*nx.simple_cycles(graph))
