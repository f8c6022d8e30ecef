"""OWL/XML (https://www.w3.org/TR/owl2-xml-serialization/), streamed one axiom at a time."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder, tostring

from hastcw.readers.owl import horned_owl, rdf_xml
from hastcw.readers.owl.document import Document
from hastcw.readers.owl.safe_xml import XML_BASE, XML_LANG, SafeXml
from hastcw.readers.owl.triples import (
    CLASS,
    EQUIVALENT_CLASS,
    IMPORTS,
    INTERSECTION_OF,
    ONTOLOGY,
    OWL,
    STANDARD_PREFIXES,
    SUBCLASS_OF,
    TYPE,
    Blank,
    Literal,
    Node,
    Triple,
    collection,
    is_absolute,
)

_NO_LOGIC = {"Annotation", "AnnotationAssertion", "Import", "Prefix"}


def triples(document: Document) -> Iterator[Triple]:
    logic = []
    for element in _top_elements(document):
        yield from _triples_of(element, document)
        if document.all_axioms and element.tag not in {"Ontology", *_NO_LOGIC}:
            logic.append(tostring(element, encoding="unicode"))
    if logic:
        text = f'<Ontology xmlns="{OWL}">{"".join(logic)}</Ontology>'
        yield from rdf_xml.triples(horned_owl.converted(document, text, source="owx", target="rdf"))


def _triples_of(element: Element, document: Document) -> Iterator[Triple]:
    match element.tag, list(element):
        case "Ontology", _:
            yield element.get("ontologyIRI", document.base), TYPE, ONTOLOGY
        case "Import", _:
            yield document.base, IMPORTS, (element.text or "").strip()
        case "Declaration", [entity] if entity.tag == "Class":
            yield entity.attrib["IRI"], TYPE, CLASS
        case "AnnotationAssertion", [relation, subject, value] if subject.tag == "IRI" and value.tag == "Literal":
            yield subject.attrib["IRI"], relation.attrib["IRI"], Literal(value.text or "", value.get("xml:lang", ""))
        case "SubClassOf", [child, parent]:
            yield from _relate(child, SUBCLASS_OF, parent)
        case "EquivalentClasses", members:
            for intersection in element.iterfind("ObjectIntersectionOf"):
                for member in members:
                    yield from _relate(member, EQUIVALENT_CLASS, intersection)


def _relate(subject: Element, predicate: str, expression: Element) -> Iterator[Triple]:
    """Relate a named class to another, or to an intersection. No other expression gives an edge."""
    if subject.tag == "Class" and expression.tag == "Class":
        yield subject.attrib["IRI"], predicate, expression.attrib["IRI"]
    elif subject.tag == "Class" and expression.tag == "ObjectIntersectionOf":
        members: list[Node] = []
        intersections = [expression]
        for intersection in intersections:
            members += (member.attrib["IRI"] for member in intersection.iterfind("Class"))
            intersections += intersection.iterfind("ObjectIntersectionOf")
        if members:
            yield subject.attrib["IRI"], predicate, (node := Blank())
            yield from collection(node, INTERSECTION_OF, members)


def _top_elements(document: Document) -> Iterator[Element]:
    xml, builder = SafeXml(document), _Builder(document)
    xml.parser.StartElementHandler = builder.start
    xml.parser.EndElementHandler = builder.end
    xml.parser.CharacterDataHandler = builder.tree.data
    for _ in xml.chunks():
        yield from builder.finished
        builder.finished.clear()


class _Builder:
    """Builds the children of <Ontology>, with bare tags, a full `IRI` on every name, and no annotations on axioms."""

    def __init__(self, document: Document) -> None:
        self.tree = TreeBuilder()
        self.finished: list[Element] = []
        self._base = document.base
        self._prefixes = document.prefixes
        self._open: list[Element] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._open:
            self._base = attributes.get(XML_BASE) or attributes.get("ontologyIRI") or self._base
            self.finished.append(Element("Ontology", attributes))
        elif XML_LANG in attributes:
            attributes["xml:lang"] = attributes.pop(XML_LANG)
        self._open.append(self.tree.start(tag.removeprefix(OWL), attributes))

    def end(self, tag: str) -> None:
        element = self.tree.end(self._open.pop().tag)
        attributes = element.attrib
        if element.tag == "Prefix":
            self._prefixes[attributes.get("name", "")] = attributes.get("IRI", "")
        elif element.tag in ("IRI", "AbbreviatedIRI"):
            expand = self._resolve if element.tag == "IRI" else self._expand
            element.tag, attributes["IRI"] = "IRI", expand((element.text or "").strip())
        elif "abbreviatedIRI" in attributes:
            attributes["IRI"] = self._expand(attributes.pop("abbreviatedIRI"))
        elif "IRI" in attributes:
            attributes["IRI"] = self._resolve(attributes["IRI"])
        elif element.tag in ("Class", "AnnotationProperty"):
            raise SyntaxError(f"a <{element.tag}> has no IRI")

        if len(self._open) == 1:
            self.finished.append(element)
        if len(self._open) == 1 or element.tag == "Annotation":
            del self._open[-1][-1]

    def _resolve(self, iri: str) -> str:
        # The OWL API, which writes nearly all such files, shortens an IRI by cutting the base off its front.
        if is_absolute(iri):
            return iri
        return (self._base.removesuffix("#") if iri.startswith("#") else self._base) + iri

    def _expand(self, abbreviated: str) -> str:
        prefix, _, name = abbreviated.partition(":") if ":" in abbreviated else ("", "", abbreviated)
        if (namespace := self._prefixes.get(prefix, STANDARD_PREFIXES.get(prefix))) is None:
            raise SyntaxError(f"the prefix of '{abbreviated}' is not declared")
        return namespace + name
