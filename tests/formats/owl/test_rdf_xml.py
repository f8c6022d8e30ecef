import pyoxigraph
import pytest

from hastcw.formats.owl import rdf_xml
from hastcw.formats.owl.document import open_document
from hastcw.formats.owl.triples import Blank, Literal
from tests.formats.owl.writers import NS, as_rdf_xml, edges, names, read

EVERY_FORM = """
<owl:Class rdf:ID="a" rdfs:label="by attribute" xml:lang="de">
  <rdfs:comment>inherits its language</rdfs:comment>
  <rdfs:comment xml:lang="en">its own &amp;</rdfs:comment>
  <rdfs:comment/>
  <owl:deprecated rdf:datatype="http://www.w3.org/2001/XMLSchema#boolean">false</owl:deprecated>
  <rdfs:subClassOf><owl:Class rdf:about="../b"><rdfs:subClassOf rdf:resource=""/></owl:Class></rdfs:subClassOf>
  <rdfs:subClassOf rdf:nodeID="n"/>
  <rdfs:subClassOf rdf:parseType="Resource"><owl:onProperty rdf:resource="#p"/></rdfs:subClassOf>
  <rdfs:seeAlso rdfs:label="a blank node"/>
  <owl:unionOf rdf:parseType="Collection"/>
</owl:Class>
<rdf:Description rdf:nodeID="n" rdf:type="http://example.org/Kind" xml:base="http://example.org/other/">
  <owl:intersectionOf rdf:parseType="Collection">
    <owl:Class rdf:about="c"/><owl:Restriction/><rdf:Description rdf:about="d?"/>
  </owl:intersectionOf>
</rdf:Description>
"""


def test_every_form_of_the_grammar_gives_the_triples_that_oxigraph_gives(tmp_path):
    (path := tmp_path / "forms.owl").write_text(as_rdf_xml(EVERY_FORM, 'xml:base="http://example.org/one/two"'))
    blanks = {}

    def term(node):
        if isinstance(node, Literal):
            datatype = pyoxigraph.NamedNode(node.datatype) if node.datatype else None
            return pyoxigraph.Literal(node.text, language=node.language or None, datatype=datatype)
        return (
            blanks.setdefault(node, pyoxigraph.BlankNode()) if isinstance(node, Blank) else pyoxigraph.NamedNode(node)
        )

    with open_document(path) as document:
        ours = pyoxigraph.Dataset(pyoxigraph.Quad(*map(term, triple)) for triple in rdf_xml.triples(document))
    theirs = pyoxigraph.Dataset(pyoxigraph.parse(path=path, format=pyoxigraph.RdfFormat.RDF_XML))
    for dataset in (ours, theirs):
        dataset.canonicalize(pyoxigraph.CanonicalizationAlgorithm.UNSTABLE)
    assert sorted(map(str, ours)) == sorted(map(str, theirs))


def test_a_base_that_ends_in_a_hash_does_not_double_it(tmp_path):
    body = '<owl:Class rdf:ID="a"><rdfs:subClassOf rdf:resource="#b"/></owl:Class>'
    assert edges(read(tmp_path, as_rdf_xml(body, 'xml:base="urn:o#"'))) == {("urn:o#a", "urn:o#b")}


def test_unprefixed_attributes_and_xml_space_are_no_properties(tmp_path):
    label = '<rdfs:label xml:space="preserve">pear</rdfs:label>'
    graph = read(
        tmp_path, as_rdf_xml(f'<owl:Class about="{NS}a">{label}<rdfs:subClassOf resource="{NS}b"/></owl:Class>')
    )
    assert (names(graph), edges(graph)) == ({"a": "pear"}, {("a", "b")})


def test_markup_in_a_label_is_read_as_its_text(tmp_path):
    label = '<rdfs:label rdf:parseType="Literal">wild <i><b>Pyrus</b></i> tree</rdfs:label>'
    assert names(read(tmp_path, as_rdf_xml(f'<owl:Class rdf:about="{NS}a">{label}</owl:Class>'))) == {
        "a": "wild Pyrus tree"
    }


@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1"])
def test_the_declared_encoding_is_used(tmp_path, encoding):
    text = as_rdf_xml(f'<owl:Class rdf:about="{NS}a" rdfs:label="pêche"/>').replace("?>", f' encoding="{encoding}"?>')
    assert names(read(tmp_path, text.encode(encoding))) == {"a": "pêche"}


def test_classes_nested_10000_deep_are_read(tmp_path):
    opening = "".join(f'<owl:Class rdf:about="{NS}{depth}"><rdfs:subClassOf>' for depth in range(10_000))
    body = opening + f'<owl:Class rdf:about="{NS}10000"/>' + "</rdfs:subClassOf></owl:Class>" * 10_000
    assert edges(read(tmp_path, as_rdf_xml(body))) == {(str(depth), str(depth + 1)) for depth in range(10_000)}
