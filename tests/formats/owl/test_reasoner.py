import shutil

import pytest

from hastcw import HastcwError, HastcwWarning
from tests.formats.owl.writers import NS, as_functional, as_manchester, as_turtle, edges, read

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="HermiT needs Java")

# A pear is a fruit with a core, and so a pome, though no file says it.
POMES = {
    "Turtle": as_turtle("""
        :has a owl:ObjectProperty . :core a owl:Class . :fruit a owl:Class ; rdfs:label "水果 \\"a\\"\\n" .
        :pome a owl:Class ; owl:equivalentClass [ a owl:Class ; owl:intersectionOf
            (:fruit [ a owl:Restriction ; owl:onProperty :has ; owl:someValuesFrom :core ]) ] .
        :pear a owl:Class ;
            rdfs:subClassOf :fruit, [ a owl:Restriction ; owl:onProperty :has ; owl:someValuesFrom :core ] ."""),
    "Manchester": as_manchester("""ObjectProperty: has
        Class: pome EquivalentTo: fruit and has some core
        Class: pear SubClassOf: fruit, has some core"""),
    "OBO": """[Term]\nid: T:pome\nintersection_of: T:fruit\nintersection_of: T:has T:core\n
        [Term]\nid: T:pear\nis_a: T:fruit\nrelationship: T:has T:core\n""",
}


@needs_java
@pytest.mark.parametrize("text", POMES.values(), ids=POMES)
def test_reasoning_adds_the_edge_that_follows(tmp_path, text):
    stated = {("pear", "fruit"), ("pome", "fruit")}
    assert edges(read(tmp_path, text)) == stated
    assert edges(read(tmp_path, text, reason=True)) == stated | {("pear", "pome")}


@needs_java
def test_an_unsatisfiable_class_is_named_and_keeps_its_stated_parents(tmp_path):
    text = as_functional("DisjointClasses(:a :b :c) SubClassOf(:odd :b) SubClassOf(:odd :c)")
    with pytest.warns(HastcwWarning, match="unsatisfiable.*: T_odd$"):
        assert edges(read(tmp_path, text, reason=True)) == {("odd", "b"), ("odd", "c")}


@needs_java
def test_an_inconsistent_ontology_is_refused(tmp_path):
    text = as_functional("DisjointClasses(:a :b) SubClassOf(:a :b) ClassAssertion(:a :it)")
    with pytest.raises(HastcwError, match="is inconsistent"):
        read(tmp_path, text, reason=True)


@needs_java
def test_pizza_has_two_unsatisfiable_classes_and_a_vegetarian_margherita(real_data, tmp_path):
    with pytest.warns(HastcwWarning, match=": CheeseyVegetableTopping, IceCream$"):
        graph = read(tmp_path, (real_data / "ontologies" / "pizza.owl").read_bytes(), reason=True)
    pizza = "http://www.co-ode.org/ontologies/pizza/pizza.owl#"
    assert pizza + "VegetarianPizzaEquivalent1" in graph.parents[pizza + "Margherita"]


def test_without_java_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HastcwError, match=r"(?s)needs Java.*apt install"):
        read(tmp_path, f"<{NS}a> a <{NS}b> .", reason=True)


@needs_java
def test_a_reasoner_that_runs_past_its_time_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setenv("HASTCW_REASON_SECONDS", "0")
    with pytest.raises(HastcwError, match="limit of 0 seconds"):
        read(tmp_path, POMES["Turtle"], reason=True)
