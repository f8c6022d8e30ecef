import pytest

from hastcw import HastcwError
from tests.formats.owl.writers import NS, as_functional, edges, names, read


def test_only_names_and_the_named_members_of_an_intersection_are_parents(tmp_path):
    axioms = """
        SubClassOf(Annotation(Annotation(:x "y") rdfs:comment ")") :a :b)  # SubClassOf(:a :z)
        SubClassOf(:a ObjectIntersectionOf(:c ObjectIntersectionOf(:z :y) ObjectMinCardinality(2 :p :z)))
        EquivalentClasses(ObjectIntersectionOf(:d owl:Thing) :a ObjectUnionOf(:z :y) :e)
        SubClassOf(ObjectIntersectionOf(:a :b) :z)
        HasKey(:a (:p) ())
        ClassAssertion(:a _:someone)
    """
    assert edges(read(tmp_path, as_functional(axioms))) == {("a", "b"), ("a", "c"), ("a", "d"), ("e", "d")}


def test_odd_iris_and_language_tags_do_not_stop_the_reading(tmp_path):
    axioms = """Declaration(Class(:a)) AnnotationAssertion(rdfs:seeAlso :a <http://example.org/100% a|b#c#d>)
        AnnotationAssertion(rdfs:label :a "two\n# lines"@en_US)"""
    graph = read(tmp_path, as_functional(axioms))
    assert names(graph) == {"a": "two\n# lines"}
    assert graph.prefixes[""] == NS


@pytest.mark.parametrize(
    ("axiom", "cause"),
    [
        ("SubclassOf(:a :b)", "'SubclassOf' is no kind of OWL 2 axiom: line 7"),
        ("SubClassOf(:a :b :c)", "takes two classes, not 3: line 7"),
        ("SubClassOf(:a x:b)", "the prefix of 'x:b' is not declared: line 7"),
        ("SubClassOf(:a b)", r"'b\)' is not expected: line 7"),
        ("SubClassOf(:a :b))", r"'\)' is not expected"),
        ("SubClassOf(:a :b", "ends before Ontology"),
    ],
)
def test_a_mistyped_axiom_is_refused(tmp_path, axiom, cause):
    with pytest.raises(HastcwError, match=cause):
        read(tmp_path, as_functional(axiom))
