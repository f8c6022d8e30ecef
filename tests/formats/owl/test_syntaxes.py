import pytest

from hastcw import HastcwError
from tests.formats.owl import writers
from tests.formats.owl.writers import FRUIT, FRUIT_EDGES, as_functional, as_manchester, as_turtle, edges, read

DEEP = 100_000
MISTAKES = {
    "is empty": " \n",
    r"web page \(HTML\).*Raw": "\n<!DOCTYPE html>\n<html><body>pizza.owl</body></html>",
    "web page": '<?xml version="1.0"?><!-- saved --><HTML xmlns="http://www.w3.org/1999/xhtml"></HTML>',
    "git lfs pull": "version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "zip archive": b"PK\x03\x04",
    "starts with '404: Not Found'": "404: Not Found",
    "not UTF-8": writers.obo(FRUIT).encode("latin-1"),
    "not valid RDF/XML.*unknown encoding": '<?xml version="1.0" encoding="runes"?><a b="c"/>',
    "not valid RDF/XML.*line 3": writers.as_rdf_xml("<owl:Class></owl:class>"),
    "not valid Turtle.*line 6": as_turtle(":a rdfs:subClassOf ."),
    "not valid Manchester.*line 8": as_manchester("Class: :a\n  SubClassOf: :b )"),
    "not valid OBO Graphs.*'obj'": '{"graphs": [{"edges": [{"sub": "T:a", "pred": "is_a"}]}]}',
    "not valid OBO Graphs.*T:a has the type 'KLASS'": '{"graphs": [{"nodes": [{"id": "T:a", "type": "KLASS"}]}]}',
    "not valid OBO Graphs.*wrong type": '{"graphs": [{"nodes": [1]}]}',
    "context from https://example.invalid/c": '{"@context": [{}, "https://example.invalid/c"], "@id": "a"}',
    "nested too deeply.*JSON-LD": '{"a":' * DEEP + "1" + "}" * DEEP,
    "nested too deeply.*Manchester": as_manchester("Class: :a SubClassOf: " + "(" * DEEP + ":b" + ")" * DEEP),
}


@pytest.mark.parametrize(("cause", "text"), MISTAKES.items(), ids=MISTAKES)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, cause, text):
    with pytest.raises(HastcwError, match=rf"ontology\.owl.*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("write", "comment"),
    [
        (writers.turtle, "# Ontology: <html>\n"),
        (writers.functional, "# @prefix\n\n"),
        (writers.manchester, "# Prefix(\n"),
        (writers.obo, "! Class: a\n"),
        (writers.owl_xml, "<!-- <rdf:RDF > -->\n"),
    ],
)
def test_a_comment_at_the_top_does_not_hide_the_syntax(tmp_path, write, comment):
    assert edges(read(tmp_path, comment + write(FRUIT))) == FRUIT_EDGES


@pytest.mark.parametrize(
    "text",
    [
        as_turtle(":a rdfs:subClassOf :b, " + "[ owl:complementOf " * DEEP + ":c" + " ]" * DEEP + " ."),
        as_functional("SubClassOf(:a :b) SubClassOf(:a " + "ObjectComplementOf(" * DEEP + ":c" + ")" * DEEP + ")"),
    ],
    ids=["Turtle", "functional"],
)
def test_a_deeply_nested_expression_is_passed_over(tmp_path, text):
    assert edges(read(tmp_path, text)) == {("a", "b")}
