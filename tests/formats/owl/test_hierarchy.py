import pytest

from tests.formats.owl.writers import NS, as_functional, as_owl_xml, as_turtle, edges, names, read

SOME = "[ a owl:Restriction ; owl:onProperty :near ; owl:someValuesFrom :c ]"
OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"
SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"


@pytest.mark.parametrize(
    ("statements", "parents"),
    [
        (":a rdfs:subClassOf :b, :c . :b a rdfs:Class", "bc"),
        (":a rdfs:subClassOf [ owl:intersectionOf (:b :c) ]", "bc"),
        (f":a owl:equivalentClass [ owl:intersectionOf ({SOME} :b) ]", "b"),
        ("[ owl:intersectionOf (:b :c) ] owl:equivalentClass :a", "bc"),
        (":a owl:intersectionOf (:b :c)", "bc"),
        (":a owl:intersectionOf (:b [ owl:intersectionOf (:c :d) ])", "b"),
        (":a owl:intersectionOf _:ring . _:ring rdf:first :b ; rdf:rest _:ring", "b"),
        (":a skos:broader :b . :c skos:narrower :a", "bc"),
        (":a owl:equivalentClass :b", ""),
        (":a rdfs:subClassOf :a, owl:Thing", ""),
        (f":a rdfs:subClassOf {SOME}, [ owl:unionOf (:b :c) ]", ""),
        ("[ owl:intersectionOf (:a :b) ] rdfs:subClassOf :c", ""),
        (":a skos:related :b ; skos:broadMatch :c ; rdfs:subPropertyOf :d ; a :e", ""),
        (':a rdfs:subClassOf "b"', ""),
    ],
)
def test_what_an_edge_is(tmp_path, statements, parents):
    assert edges(read(tmp_path, as_turtle(f":a a owl:Class . {statements} ."))) == {("a", p) for p in parents}


def test_implied_edges_are_neither_added_nor_removed(tmp_path):
    graph = read(tmp_path, as_turtle(":a rdfs:subClassOf :b, :c . :b rdfs:subClassOf :c . :c rdfs:subClassOf :d ."))
    assert edges(graph) == {("a", "b"), ("a", "c"), ("b", "c"), ("c", "d")}


@pytest.mark.parametrize(
    ("mark", "kept"),
    [
        ("owl:deprecated true", False),
        ('owl:deprecated "True"', False),
        ("a owl:DeprecatedClass", False),
        (f"rdfs:subClassOf <{OBO_IN_OWL}ObsoleteClass>", False),
        ("owl:deprecated false", True),
    ],
)
def test_an_obsolete_class_goes_with_its_edges(tmp_path, mark, kept):
    graph = read(tmp_path, as_turtle(f":a rdfs:subClassOf :b . :b rdfs:subClassOf :c ; {mark} ."))
    assert ("b" in names(graph)) == kept
    assert edges(graph) == ({("a", "b"), ("b", "c")} if kept else set())


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        ('rdfs:label "Birne"@de, "bare", "pear"@EN', "pear"),
        ('rdfs:label "Birne"@de, "bare", "pear"@en-GB', "pear"),
        ('rdfs:label "Birne"@de, "bare"', "bare"),
        ('rdfs:label "poire"@fr, "Birne"@de', "Birne"),
        ('rdfs:label "Birne"@de ; skos:prefLabel "pear"@en', "pear"),
        (f'<{SKOS_XL}prefLabel> [ <{SKOS_XL}literalForm> "pear" ]', "pear"),
        ('rdfs:label " "', "T_a"),
    ],
)
def test_a_name_is_english_else_untagged_else_any_else_the_end_of_the_iri(tmp_path, labels, name):
    assert names(read(tmp_path, as_turtle(f":a a owl:Class ; {labels} .")).tidied()) == {"a": name}


def test_synonyms_are_the_other_labels_and_the_exact_synonyms(tmp_path):
    texts = f"""rdfs:label "pear"@en, "Birne"@de ; skos:altLabel "Pyrus" ; skos:definition "A pome." ;
        <{OBO_IN_OWL}hasExactSynonym> "common pear" ; <{OBO_IN_OWL}hasBroadSynonym> "fruit" """
    graph = read(tmp_path, as_turtle(f":a a owl:Class ; {texts} ."))
    assert set(graph.synonyms[NS + "a"]) == {"Birne", "Pyrus", "common pear"}
    assert graph.descriptions == {NS + "a": "A pome."}


def test_a_definition_in_any_language_goes_before_a_comment(tmp_path):
    graph = read(tmp_path, as_turtle(':a a owl:Class ; skos:definition "A pome." ; rdfs:comment "To do."@en .'))
    assert graph.descriptions == {NS + "a": "A pome."}


@pytest.mark.parametrize(
    "text",
    [
        as_turtle(':a a owl:Class ; rdfs:label "Birne@de"^^rdf:PlainLiteral, "pear@"^^rdf:PlainLiteral .'),
        as_functional('Declaration(Class(:a)) AnnotationAssertion(rdfs:label :a "pear@en"^^rdf:PlainLiteral)'),
        as_owl_xml(
            '<Declaration><Class abbreviatedIRI=":a"/></Declaration><AnnotationAssertion>'
            '<AnnotationProperty abbreviatedIRI="rdfs:label"/><AbbreviatedIRI>:a</AbbreviatedIRI>'
            '<Literal datatypeIRI="http://www.w3.org/1999/02/22-rdf-syntax-ns#PlainLiteral">pear@en</Literal>'
            "</AnnotationAssertion>"
        ),
    ],
    ids=["Turtle", "functional", "OWL/XML"],
)
def test_a_plain_literal_loses_its_language_tag(tmp_path, text):
    assert names(read(tmp_path, text)) == {"a": "pear"}
