import pytest

from hastcw import HastcwError
from tests.formats.owl.writers import as_owl_xml, edges, read

NOTE = '<Annotation><AnnotationProperty abbreviatedIRI="rdfs:comment"/><Literal>why</Literal></Annotation>'


@pytest.mark.parametrize(
    ("attributes", "written", "iri"),
    [
        ('xml:base="http://example.org/o"', "#a", "http://example.org/o#a"),
        ('xml:base="http://example.org/o#"', "#a", "http://example.org/o#a"),
        ('xml:base="http://example.org/o/"', "a", "http://example.org/o/a"),
        ('ontologyIRI="http://example.org/o"', "#a", "http://example.org/o#a"),
    ],
)
def test_a_relative_iri_continues_the_base(tmp_path, attributes, written, iri):
    axiom = f'<SubClassOf>{NOTE}<Class IRI="{written}"/><Class abbreviatedIRI=":b"/></SubClassOf>'
    assert edges(read(tmp_path, as_owl_xml(NOTE + axiom, attributes))) == {(iri, "b")}


@pytest.mark.parametrize(("entity", "cause"), [("<Class/>", "has no IRI"), ('<Class abbreviatedIRI="x:a"/>', "'x:a'")])
def test_a_class_that_cannot_be_named_is_refused(tmp_path, entity, cause):
    with pytest.raises(HastcwError, match=cause):
        read(tmp_path, as_owl_xml(f"<Declaration>{entity}</Declaration>"))
