"""OWL 2 axioms (https://www.w3.org/TR/owl2-syntax/), which functional syntax and OWL/XML spell in two ways.

An axiom is a list: its keyword, then its arguments, without annotations. `SubClassOf(:a :b)` is
`["SubClassOf", "http://…/a", "http://…/b"]`.
"""

from collections.abc import Iterator
from typing import Any

from hastcw.formats.owl.triples import (
    CLASS,
    IMPORTS,
    ONTOLOGY,
    OWL,
    REPLACED_BY,
    SUBCLASS_OF,
    TYPE,
    Blank,
    Literal,
    Triple,
    collection,
)

_KEYWORDS = frozenset(
    """Ontology Prefix Import Annotation Declaration SubClassOf EquivalentClasses DisjointClasses DisjointUnion
    SubObjectPropertyOf EquivalentObjectProperties DisjointObjectProperties InverseObjectProperties ObjectPropertyDomain
    ObjectPropertyRange FunctionalObjectProperty InverseFunctionalObjectProperty ReflexiveObjectProperty
    IrreflexiveObjectProperty SymmetricObjectProperty AsymmetricObjectProperty TransitiveObjectProperty
    SubDataPropertyOf EquivalentDataProperties DisjointDataProperties DataPropertyDomain DataPropertyRange
    FunctionalDataProperty DatatypeDefinition HasKey SameIndividual DifferentIndividuals ClassAssertion
    ObjectPropertyAssertion NegativeObjectPropertyAssertion DataPropertyAssertion NegativeDataPropertyAssertion
    AnnotationAssertion SubAnnotationPropertyOf AnnotationPropertyDomain AnnotationPropertyRange DLSafeRule
    DescriptionGraphRule DescriptionGraph""".split()  # noqa: SIM905
)
_ALL_DISJOINT = {
    "DisjointClasses": "AllDisjointClasses",
    "DisjointObjectProperties": "AllDisjointProperties",
    "DisjointDataProperties": "AllDisjointProperties",
}


def hierarchy_triples(axiom: list[Any]) -> Iterator[Triple]:
    """What the axiom says about names and edges."""
    match axiom:
        case ["AnnotationAssertion", str(relation), str(subject), Literal() as text]:
            yield subject, relation, text
        case ["AnnotationAssertion", str(relation), str(subject), str(successor)] if relation in REPLACED_BY:
            yield subject, relation, successor
        case ["Declaration", ["Class", str(iri)]]:
            yield iri, TYPE, CLASS
        case ["SubClassOf", str(child), str(parent)]:
            yield child, SUBCLASS_OF, parent
        case ["SubClassOf", str(child), expression]:
            yield from ((child, SUBCLASS_OF, parent) for parent in _named_members(expression))
        case ["SubClassOf", *classes] if len(classes) != 2:
            raise SyntaxError(f"a SubClassOf takes two classes, not {len(classes)}")
        case ["EquivalentClasses", *classes]:
            for parent in (member for expression in classes for member in _named_members(expression)):
                yield from ((child, SUBCLASS_OF, parent) for child in classes if isinstance(child, str))
        case ["Import", str(iri)]:
            yield Blank(), IMPORTS, iri
        case ["Ontology", str(iri), *_]:
            yield iri, TYPE, ONTOLOGY
        case [keyword, *_] if keyword not in _KEYWORDS:  # or a misspelt SubClassOf would lose its edge in silence
            raise SyntaxError(f"'{keyword}' is no kind of OWL 2 axiom")


def disjointness_triples(axiom: list[Any]) -> Iterator[Triple]:
    """That three or more named things are disjoint. horned-owl says only that the first is disjoint from the others."""
    keyword, *arguments = axiom
    if keyword in _ALL_DISJOINT and len(names := [name for name in arguments if isinstance(name, str)]) > 2:
        yield (node := Blank()), TYPE, OWL + _ALL_DISJOINT[keyword]
        yield from collection(node, OWL + "members", names)


def _named_members(expression: object) -> list[str]:
    match expression:
        case ["ObjectIntersectionOf", *members]:
            return [member for member in members if isinstance(member, str)]
    return []
