"""RDF triples, the one form into which every syntax is read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urljoin

from hastcw.graph.concept_graph import OBO

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
XSD = "http://www.w3.org/2001/XMLSchema#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"
SAVED = "urn:hastcw:saved#"
"""The annotations in which a saved tree says what OWL cannot."""
STANDARD_PREFIXES = {"rdf": RDF, "rdfs": RDFS, "owl": OWL, "xsd": XSD}

TYPE, FIRST, REST, NIL = RDF + "type", RDF + "first", RDF + "rest", RDF + "nil"
PLAIN_LITERAL = RDF + "PlainLiteral"
LABEL, COMMENT = RDFS + "label", RDFS + "comment"
SUBCLASS_OF, SUBPROPERTY_OF = RDFS + "subClassOf", RDFS + "subPropertyOf"
CLASS, THING, DEPRECATED = OWL + "Class", OWL + "Thing", OWL + "deprecated"
ONTOLOGY, IMPORTS = OWL + "Ontology", OWL + "imports"
EQUIVALENT_CLASS, INTERSECTION_OF = OWL + "equivalentClass", OWL + "intersectionOf"
DEFINITION = OBO + "IAO_0000115"
REPLACED_BY = (OBO + "IAO_0100001", "http://purl.org/dc/terms/isReplacedBy")
EXACT_SYNONYM, ALTERNATIVE_ID = OBO_IN_OWL + "hasExactSynonym", OBO_IN_OWL + "hasAlternativeId"

is_absolute = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:").match


class Blank:
    """A node with no name. It equals only itself, so the blank nodes of two files never meet."""

    __slots__ = ()


class Literal(NamedTuple):
    text: str
    language: str = ""
    datatype: str = ""


Node = str | Blank  # a str is an IRI
Triple = tuple[Node, str, Node | Literal]


def expand(abbreviated: str, prefixes: Mapping[str, str]) -> str:
    """The IRI that `prefix:name` stands for."""
    prefix, _, name = abbreviated.partition(":") if ":" in abbreviated else ("", "", abbreviated)
    if (namespace := prefixes.get(prefix, STANDARD_PREFIXES.get(prefix))) is None:
        raise SyntaxError(f"the prefix of '{abbreviated}' is not declared")
    return namespace + name


def resolve(reference: str, base: str) -> str:
    """The IRI that a relative one stands for, by RFC 3986."""
    if is_absolute(reference):
        return reference
    base, path = base.partition("#")[0], reference.partition("#")[0].partition("?")[0]  # urljoin drops a bare # or ?
    return (urljoin(base, path) if path else base) + reference[len(path) :]


def collection(subject: Node, predicate: str, members: Sequence[Node]) -> Iterator[Triple]:
    """Say that the subject has a list of members, as RDF's chain of cells."""
    for member in members:
        cell = Blank()
        yield subject, predicate, cell
        yield cell, FIRST, member
        subject, predicate = cell, REST
    yield subject, predicate, NIL


def restriction(node: Blank, relation: str, filler: str) -> Iterator[Triple]:
    """Say that the node is the class `relation some filler`."""
    yield relation, TYPE, OWL + "ObjectProperty"
    yield node, TYPE, OWL + "Restriction"
    yield node, OWL + "onProperty", relation
    yield node, OWL + "someValuesFrom", filler


def subclass_of_some(subject: str, relation: str, filler: str) -> Iterator[Triple]:
    yield subject, SUBCLASS_OF, (node := Blank())
    yield from restriction(node, relation, filler)


def defined_as(subject: str, genera: Sequence[str], differentiae: Sequence[Sequence[str]]) -> Iterator[Triple]:
    """Say that the subject is exactly what is in every genus and has every (relation, filler)."""
    intersection, restrictions = Blank(), [Blank() for _ in differentiae]
    yield subject, EQUIVALENT_CLASS, intersection
    yield intersection, TYPE, CLASS
    yield from collection(intersection, INTERSECTION_OF, [*genera, *restrictions])
    for node, (relation, filler) in zip(restrictions, differentiae, strict=True):
        yield from restriction(node, relation, filler)
