"""OBO Graphs JSON (https://github.com/geneontology/obographs)."""

import json
from collections.abc import Iterator
from typing import Any

from hastcw.formats.owl.document import Document
from hastcw.formats.owl.obo import iri_of
from hastcw.formats.owl.triples import (
    CLASS,
    DEFINITION,
    DEPRECATED,
    EXACT_SYNONYM,
    LABEL,
    SUBCLASS_OF,
    SUBPROPERTY_OF,
    TYPE,
    Literal,
    Triple,
    defined_as,
    subclass_of_some,
)
from hastcw.formats.text import well_formed

_IS_A = {"is_a", "subClassOf", "rdfs:subClassOf", SUBCLASS_OF}
_NOT_RELATIONS = {"type", "inverseOf"}


def triples(document: Document) -> Iterator[Triple]:
    with document.text() as file:
        graphs = json.loads(well_formed(file.read()))
    try:
        for graph in graphs["graphs"]:
            yield from _graph(graph, document.all_axioms)
    except KeyError as error:
        raise SyntaxError(f"an entry lacks the key {error}") from None
    except (TypeError, AttributeError):
        raise SyntaxError("a graph, node or edge holds a value of the wrong type") from None


def _graph(graph: dict[str, Any], all_axioms: bool) -> Iterator[Triple]:
    not_classes = set()
    for node in graph.get("nodes") or ():
        match (node.get("type") or "").strip().upper():
            case "CLASS" | "":
                yield from _node(node)
            case "PROPERTY" | "INDIVIDUAL":
                not_classes.add(node["id"])
            case _:
                raise SyntaxError(f"{node['id']} has the type '{node['type']}', not CLASS, PROPERTY or INDIVIDUAL")

    for edge in graph.get("edges") or ():
        subject, relation, value = iri_of(edge["sub"]), edge["pred"], iri_of(edge["obj"])
        if relation in _IS_A and edge["sub"] not in not_classes:
            yield subject, SUBCLASS_OF, value
        elif relation == "subPropertyOf":
            yield subject, SUBPROPERTY_OF, value
        elif all_axioms and relation not in _NOT_RELATIONS and edge["sub"] not in not_classes:
            yield from subclass_of_some(subject, iri_of(relation), value)

    for axiom in graph.get("logicalDefinitionAxioms") or ():
        # The format writes null for a restriction that it cannot express. What is left is necessary, not sufficient.
        restrictions = axiom.get("restrictions") or ()
        subject, genera = iri_of(axiom["definedClassId"]), [iri_of(genus) for genus in axiom.get("genusIds") or ()]
        if all(each and each.get("propertyId") and each.get("fillerId") for each in restrictions):
            differentiae = [(iri_of(each["propertyId"]), iri_of(each["fillerId"])) for each in restrictions]
            yield from defined_as(subject, genera, differentiae)
        else:
            yield from ((subject, SUBCLASS_OF, genus) for genus in genera)


def _node(node: dict[str, Any]) -> Iterator[Triple]:
    iri, meta = iri_of(node["id"]), node.get("meta") or {}
    if node.get("type"):
        yield iri, TYPE, CLASS
    texts = [
        (LABEL, node.get("lbl")),
        (DEFINITION, (meta.get("definition") or {}).get("val")),
        (DEPRECATED, meta.get("deprecated")),
        *(
            (EXACT_SYNONYM, each.get("val"))
            for each in meta.get("synonyms") or ()
            if each.get("pred") == "hasExactSynonym"
        ),
        *((each.get("pred"), each.get("val")) for each in meta.get("basicPropertyValues") or ()),
    ]
    yield from ((iri, str(predicate), Literal(str(text))) for predicate, text in texts if text)
