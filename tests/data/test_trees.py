from pathlib import Path

import networkx as nx
import pytest

from hastcw.data.label_map import read_label_map
from hastcw.data.trees import load_tree, tree_for_classes
from hastcw.errors import HastcwError
from hastcw.graph.concept_graph import OBO
from hastcw.graph.drawing import draw
from hastcw.graph.names import fold
from tests.graphs import graph_of, parents_of
from tests.trees import orchard

PROJECT = Path(__file__).parents[2]
GROCERY = ["concepts/grocery.yaml", "ontologies/grocery.owl"]


def named_edges(tree):
    return {(fold(concept.name), concept.parent and fold(tree[concept.parent].name)) for concept in tree}


def test_sources_of_every_kind_merge_by_id(tmp_path):
    (tmp_path / "a.yml").write_text("Fruit: [Apple]")
    (tmp_path / "b.tsv").write_text("child\tparent\nFuji\tApple\n")
    (tmp_path / "c.json").write_text(load_tree(graph_of("Fruit < Food")).to_json())
    tree = load_tree([tmp_path / "a.yml", str(tmp_path / "b.tsv")], tmp_path / "c.json", nx.DiGraph([("Fuji", 7)]))
    assert parents_of(tree) == {"Food": None, "Fruit": "Food", "Apple": "Fruit", "Fuji": "Apple", "7": "Fuji"}


def test_the_faults_of_all_sources_are_reported_together(tmp_path):
    with pytest.raises(HastcwError, match=r"(?s)a\.owl does not exist.*Download it first.*not a dict"):
        load_tree(tmp_path / "a.owl", "https://example.org/b.owl", {})


@pytest.mark.parametrize(
    ("graph", "message"), [(nx.Graph([(1, 2)]), "no direction"), (nx.DiGraph([(1, 2), (2, 1)]), "1 > 2 > 1")]
)
def test_a_networkx_graph_that_is_no_hierarchy_is_refused(graph, message):
    with pytest.raises(HastcwError, match=message):
        load_tree(graph)


def test_a_networkx_graph_that_points_upwards_is_refused():
    with pytest.raises(HastcwError, match="reverse"):
        load_tree(nx.DiGraph([("Fuji", "Apple"), ("Gala", "Apple")]))


def test_keep_prunes_to_the_named_concepts():
    tree = load_tree(orchard(), keep=["fuji", "pear"])
    assert parents_of(tree) == {"Fruit": None, "Fuji": "Fruit", "Pear": "Fruit"}


def test_the_classes_choose_among_parents_of_a_tree_loaded_earlier():
    tree = load_tree(
        graph_of("pear < dessert < sweet < food", "pear < pome < food", "apple < pome", "leek < food"), parents="one"
    )
    assert tree_for_classes(tree, ["Pear", "Apple", "Leek"])["pear"].parent == "pome"


def test_an_unmatched_class_is_refused_with_the_command_that_suggests_a_map():
    with pytest.raises(HastcwError, match=r"hastcw tree .*garments\.yaml'? --labels IMAGES --out suggested\.csv"):
        tree_for_classes(PROJECT / "concepts/garments.yaml", ["Coat", "Sneakers"])


def test_a_chain_10000_deep_is_pruned_and_drawn():
    tree = load_tree(graph_of(" < ".join(map(str, range(10_000))), "0 < 9999"), root="9999")
    assert draw(tree).endswith("9975  (+9,975)\n└── 0 → 1")
    assert parents_of(load_tree(tree, keep=["0", "5000"])) == {"5000": None, "0": "5000"}


def test_the_demo_has_the_garment_tree():
    assert (PROJECT / "hastcw/data/garments/tree.yaml").read_text() == (PROJECT / "concepts/garments.yaml").read_text()


def test_the_grocery_trees_have_the_same_81_classes():
    plain, ontology, deep = (load_tree(PROJECT / name) for name in [*GROCERY, "concepts/grocery-deep.yaml"])
    assert named_edges(ontology) == named_edges(plain)
    assert sorted(deep.classes) == sorted(plain.classes)
    assert (len(plain.classes), len(tree_for_classes(ontology, plain.classes))) == (81, 96)


def test_the_grocery_tree_is_the_nesting_of_the_real_folders(real_data):
    assert load_tree(real_data / "grocery") == load_tree(PROJECT / GROCERY[0])


@pytest.mark.filterwarnings("ignore::hastcw.errors.HastcwWarning")
def test_foodon_keeps_every_mapped_grocery_class(real_data):
    foodon = load_tree(real_data / "ontologies/foodon-plant-parts.ofn", real_data / "ontologies/po.obo")
    classes = read_label_map(real_data / "grocery")
    for labels, count in [
        (real_data / "grocery-foodon.csv", 47),
        (PROJECT / "ontologies/grocery-foodon-labels.csv", 49),
    ]:
        tree = tree_for_classes(foodon, classes, labels=labels, skip_unmatched=True)
        assert len(tree.classes) == count
        assert "pome fruit" in [concept.name for concept in tree.lineage(tree.labels["Anjou"])]


def test_concepts_that_were_kept_outlast_training_but_not_another_keep():
    tree = load_tree(orchard(), keep=["Fuji", "Apple", "Bosc"])
    assert parents_of(tree_for_classes(tree, ["Fuji", "Bosc"])) == parents_of(tree)
    assert "Pear" in tree_for_classes(orchard(), ["Fuji", "Bosc"], keep=["pear"])
    assert load_tree(tree, keep=["Fuji"]).ids == ("Fuji",)


@pytest.mark.filterwarnings("error")
def test_every_parent_counts_unless_one_is_asked_for():
    graph = graph_of("pear < pome", "pear < dessert", "pear < green")
    assert set(load_tree(graph).parents_of("pear")) == {"pome", "dessert", "green"}
    assert len(load_tree(graph, parents="one").parents_of("pear")) == 1
    with pytest.raises(HastcwError, match="'one' or 'all'"):
        load_tree(graph, parents="both")


def test_a_prefixed_id_and_its_iri_in_one_source_are_one_concept():
    iri = "http://purl.obolibrary.org/obo/PO_0009001"
    assert parents_of(load_tree(graph_of(f"pome < {iri}", "berry < PO:0009001"))) == {
        iri: None,
        "pome": iri,
        "berry": iri,
    }


def test_the_grocery_facets_all_stay(real_data):
    tree = load_tree(real_data / "grocery-facets.csv", labels=real_data / "grocery")
    assert (len(tree), len(tree.classes)) == (115, 81)


def test_a_pinned_concept_has_that_parent_alone_and_the_others_keep_all(tmp_path):
    (tmp_path / "t.yaml").write_text(
        "concepts: [pome, dessert, {name: pear, parents: [pome, dessert], parent: pome}, "
        "{name: red, children: [{name: apple, parents: pome}]}]"
    )
    graph = graph_of("pear < pome", "pear < dessert", "apple < pome", "apple < red")
    for tree in load_tree(tmp_path / "t.yaml"), load_tree(graph, pin={"pear": "pome"}):
        assert (tree.parents_of("pear"), sorted(tree.parents_of("apple"))) == (["pome"], ["pome", "red"])


def test_a_second_source_adds_a_parent_to_a_saved_tree():
    assert sorted(load_tree(orchard(), graph_of("Fuji < Red")).parents_of("Fuji")) == ["Apple", "Red"]


OBSOLETE = {
    "t.obo": "".join(f"[Term]\nid: XO:{n}\nname: c{n}\n" for n in (1, 2))
    + "[Term]\nid: XO:5\nis_obsolete: true\nreplaced_by: XO:2\n[Term]\nid: XO:6\nis_obsolete: true\n",
    **{
        name: f"Prefix(:=<{OBO}>)\nOntology(Declaration(Class(:XO_1)) Declaration(Class(:XO_2))"
        + "".join(f' AnnotationAssertion(owl:deprecated :XO_{n} "true")' for n in (5, 6))
        + f" AnnotationAssertion(:IAO_0100001 :XO_5 {successor}))"
        for name, successor in [("iri.ofn", ":XO_2"), ("text.ofn", '"XO:2"')]
    },
}


@pytest.mark.parametrize("name", OBSOLETE)
def test_an_obsolete_id_means_its_replacement_or_is_refused_as_obsolete(tmp_path, name):
    (tmp_path / name).write_text(OBSOLETE[name])
    assert tree_for_classes(tmp_path / name, ["XO:5", "XO:1"]).labels == {"XO:5": OBO + "XO_2", "XO:1": OBO + "XO_1"}
    with pytest.raises(HastcwError, match="'XO_6' is obsolete"):
        tree_for_classes(tmp_path / name, ["XO_6", "XO:1"])


@pytest.mark.filterwarnings("ignore::hastcw.errors.HastcwWarning")
def test_the_cell_ontology_is_pruned_to_its_labels_with_every_line_of_descent(real_data):
    whole = load_tree(real_data / "cells/cl-edit.owl")
    small = load_tree(whole, labels=real_data / "cells/labels.csv")
    before, after = (nx.DiGraph((p, c.id) for c in tree for p in c.parents) for tree in (whole, small))
    assert len(small.classes) == 10
    assert all(nx.ancestors(after, id_) == nx.ancestors(before, id_) & {*small.ids} for id_ in small.ids)
