"""RDF/XML (https://www.w3.org/TR/rdf-syntax-grammar/), streamed."""

from collections import defaultdict
from collections.abc import Iterator

from hastcw.formats.owl.document import Document
from hastcw.formats.owl.safe_xml import XML, XML_BASE, XML_LANG, SafeXml
from hastcw.formats.owl.triples import RDF, TYPE, Blank, Literal, Node, Triple, collection, is_absolute, resolve

_ABOUT, _ID, _NODE_ID, _RESOURCE = RDF + "about", RDF + "ID", RDF + "nodeID", RDF + "resource"
_PARSE_TYPE, _DATATYPE, _DESCRIPTION = RDF + "parseType", RDF + "datatype", RDF + "Description"
_NOT_PROPERTIES = {_ABOUT, _ID, _NODE_ID, _RESOURCE, _PARSE_TYPE, _DATATYPE, XML_BASE, XML_LANG}
_ONCE_UNPREFIXED = {"about", "ID", "resource", "parseType", "type"}  # in files from before 2004

# What an open element holds. Nodes and properties alternate, but for rdf:parseType.
_NODES, _PROPERTIES, _VALUE, _LIST, _MARKUP = range(5)


def triples(document: Document) -> Iterator[Triple]:
    reader = _Reader(document.base)
    return SafeXml(document, reader.start, reader.end, reader.text.append).stream(reader.found)


def _in_rdf_terms(attributes: dict[str, str]) -> dict[str, str]:
    """Without those that mean nothing in RDF, such as xml:space, and with the old spellings brought up to date."""
    named = {RDF + key if key in _ONCE_UNPREFIXED else key: value for key, value in attributes.items()}
    return {
        key: value
        for key, value in named.items()
        if key in _NOT_PROPERTIES or (is_absolute(key) and not key.startswith(XML))
    }


class _Reader:
    def __init__(self, base: str) -> None:
        self.found: list[Triple] = []
        self.text: list[str] = []
        self._blanks: dict[str, Blank] = defaultdict(Blank)
        # For each open element: what it holds, the subject, base and language in force, its nodes and its datatype.
        self._open: list[tuple[int, Node, str, str, list[Node], str]] = [(_NODES, "", base, "", [], "")]

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        holds, subject, base, language, nodes, _ = outer = self._open[-1]
        if holds == _MARKUP:
            self._open.append(outer)
            return
        self.text.clear()
        if attributes:
            if not _NOT_PROPERTIES.issuperset(attributes):
                attributes = _in_rdf_terms(attributes)
            language = attributes.get(XML_LANG, language)
            if XML_BASE in attributes:
                base = resolve(attributes[XML_BASE], base).partition("#")[0]

        if holds == _PROPERTIES:
            self._start_property(tag, attributes, subject, base, language)
        elif holds == _NODES and tag == RDF + "RDF":
            self._open.append((_NODES, "", base, language, [], ""))
        else:
            node = self._node(attributes.get(_ABOUT), attributes.get(_ID), attributes, base, language)
            if tag != _DESCRIPTION:
                self.found.append((node, TYPE, tag))
            if holds != _NODES:
                nodes.append(node)
            self._open.append((_PROPERTIES, node, base, language, nodes, ""))

    def _start_property(self, tag: str, attributes: dict[str, str], subject: Node, base: str, language: str) -> None:
        holds, nodes = _VALUE, []
        if _RESOURCE in attributes or _NODE_ID in attributes or not _NOT_PROPERTIES.issuperset(attributes):
            nodes = [self._node(attributes.get(_RESOURCE), None, attributes, base, language)]
        if _PARSE_TYPE in attributes:
            holds = {"Resource": _PROPERTIES, "Collection": _LIST}.get(attributes[_PARSE_TYPE], _MARKUP)
            if holds == _PROPERTIES:
                self.found.append((subject, tag, subject := Blank()))
        self._open.append((holds, subject, base, language, nodes, attributes.get(_DATATYPE, "")))

    def _node(self, iri: str | None, name: str | None, attributes: dict[str, str], base: str, language: str) -> Node:
        """The node that an element names, with the properties that it carries as attributes."""
        node: Node
        if iri is not None:
            node = resolve(iri, base)
        elif name is not None:
            node = f"{base}#{name}"
        else:
            node = self._blanks[attributes[_NODE_ID]] if _NODE_ID in attributes else Blank()
        if not _NOT_PROPERTIES.issuperset(attributes):
            for key, value in attributes.items():
                if key not in _NOT_PROPERTIES:
                    self.found.append((node, key, resolve(value, base) if key == TYPE else Literal(value, language)))
        return node

    def end(self, tag: str) -> None:
        holds, subject, _, language, nodes, datatype = self._open.pop()
        if holds == _VALUE and nodes:
            self.found.append((subject, tag, nodes[0]))
        elif holds == _VALUE or (holds == _MARKUP and self._open[-1][0] != _MARKUP):
            self.found.append((subject, tag, Literal("".join(self.text), "" if datatype else language, datatype)))
        elif holds == _LIST:
            self.found.extend(collection(subject, tag, nodes))
