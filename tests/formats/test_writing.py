from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hastcw.data.trees import load_tree, save_tree, tree_for_classes
from hastcw.graph.tree import Concept, ConceptTree
from tests.graphs import graph_from, graph_of, parents_of, random_dags
from tests.trees import orchard, random_trees

FORMATS = pytest.mark.parametrize("suffix", [".yaml", ".owl", ".json"])
AWKWARD = [
    "no",
    "010",
    "null",
    "~",
    "<<",
    "a: b",
    "a, b",
    "*x",
    "#1",
    "<b>&",
    '"',
    "a/b",
    "50%25",
    "梨",
    "concepts",
    "id",
]


@pytest.fixture(scope="module")
def read_back(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")

    def write_and_read(tree, suffix):
        save_tree(tree, folder / f"tree{suffix}")
        return load_tree(folder / f"tree{suffix}")

    return write_and_read


def test_a_plain_tree_is_written_as_plain_nesting(tmp_path):
    save_tree(orchard(), tmp_path / "tree.yaml")
    assert yaml.safe_load((tmp_path / "tree.yaml").read_text()) == {
        "Fruit": {"Apple": ["Fuji", "Melrose"], "Pear": ["Anjou", "Bosc"], "Mango": None},
        "Weed": ["Snake Weed", "Parkinsonia"],
    }


@FORMATS
@given(shape=random_trees(max_size=len(AWKWARD)), names=st.permutations(AWKWARD), described=st.booleans())
def test_awkward_names_read_back_the_same(read_back, suffix, shape, names, described):
    name = {None: None} | dict(zip(shape.ids, names, strict=False))
    concepts = [Concept(name[c.id], name[c.id], name[c.parent], tuple(name[p] for p in c.parents)) for c in shape]
    tree = ConceptTree(replace(c, synonyms=("yes",), description=c.id) if described else c for c in concepts)
    assert read_back(tree, suffix) == tree


@FORMATS
@pytest.mark.filterwarnings("ignore::hastcw.errors.HastcwWarning")
@given(dag=random_dags(), parents=st.sampled_from(["one", "all", None]), data=st.data())
def test_a_graph_reads_back_the_same_however_it_was_cut(read_back, suffix, dag, parents, data):
    ids = st.sampled_from(list(dag))
    labels, keep = data.draw(st.dictionaries(st.sampled_from("abcde"), ids)), data.draw(st.lists(ids, max_size=3))
    pin = {child: data.draw(st.sampled_from(list(dag.pred[child]))) for child in keep if dag.pred[child]}
    tree = load_tree(graph_from(dag), labels=labels or None, keep=keep, pin=pin, parents=parents)
    again = read_back(tree, suffix)
    plain_nesting = suffix == ".yaml" and tree.labels and not again.labels and not any(c.parents[1:] for c in tree)
    assert parents_of(again) == parents_of(tree) if plain_nesting else again == tree
    assert not labels or parents_of(tree_for_classes(again, labels)) == parents_of(tree)


@FORMATS
def test_pins_and_labels_are_still_there_when_read_back(read_back, suffix):
    graph = graph_of("pear < pome < food", "pear < dessert < food", "apple < pome", "cake < dessert", "loquat < pome")
    labels = {"P": "pear", "A1": "apple", "A2": "apple", "C": "cake", "L": "loquat"}
    tree = load_tree(graph, labels=labels, pin={"pear": "dessert"})
    again = tree_for_classes(read_back(tree, suffix), labels)
    assert again["pear"].parent == "dessert"
    assert (parents_of(again), again.labels) == (parents_of(tree), tree.labels)


@FORMATS
def test_a_chain_10000_deep_reads_back(read_back, suffix):
    tree = load_tree(graph_of(" < ".join(map(str, range(10_000)))))
    assert read_back(tree, suffix) == tree


@FORMATS
@pytest.mark.filterwarnings("ignore::hastcw.errors.HastcwWarning")
def test_a_published_ontology_reads_back_the_same(read_back, suffix, real_data):
    tree = load_tree(real_data / "ontologies/pso-base.obo")
    assert [replace(c, synonyms=set(c.synonyms)) for c in read_back(tree, suffix)] == [
        replace(c, synonyms=set(c.synonyms)) for c in tree
    ]
