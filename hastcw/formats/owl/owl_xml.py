"""OWL/XML (https://www.w3.org/TR/owl2-xml-serialization/), streamed one axiom at a time."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder, tostring

from hastcw.formats.owl import horned_owl
from hastcw.formats.owl.axioms import disjointness_triples, hierarchy_triples
from hastcw.formats.owl.document import Document
from hastcw.formats.owl.safe_xml import XML_BASE, XML_LANG, SafeXml
from hastcw.formats.owl.triples import OWL, Literal, Triple, expand, is_absolute

_NO_LOGIC = {"Ontology", "Annotation", "AnnotationAssertion", "Import", "Prefix"}


def triples(document: Document) -> Iterator[Triple]:
    logic = []
    for element in _top_elements(document):
        yield from hierarchy_triples(axiom := _axiom(element))
        if document.all_axioms and element.tag not in _NO_LOGIC:
            yield from disjointness_triples(axiom)
            logic.append(tostring(element, encoding="unicode"))
    if logic:
        yield from horned_owl.all_triples(document, f'<Ontology xmlns="{OWL}">{"".join(logic)}</Ontology>', "owx")


def manchester_triples(document: Document) -> Iterator[Triple]:
    return triples(horned_owl.from_manchester(document))


def _axiom(element: Element) -> list[Any]:
    match element.tag:
        case "Ontology":
            return ["Ontology", element.get("ontologyIRI")]
        case "Import":
            return ["Import", (element.text or "").strip()]
        case "Declaration":
            return ["Declaration", *([entity.tag, entity.get("IRI")] for entity in element)]
    return [element.tag, *map(_argument, element)]


def _argument(element: Element) -> object:
    """A text, an IRI, or an expression with the names that are directly in it."""
    if element.tag == "Literal":
        return Literal(element.text or "", element.get("xml:lang", ""))
    return element.get("IRI") or [element.tag, *(member.get("IRI") for member in element)]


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
        elif element.tag == "IRI":
            attributes["IRI"] = self._resolve((element.text or "").strip())
        elif element.tag == "AbbreviatedIRI":
            attributes["IRI"] = expand((element.text or "").strip(), self._prefixes)
        elif "abbreviatedIRI" in attributes:
            attributes["IRI"] = expand(attributes.pop("abbreviatedIRI"), self._prefixes)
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
