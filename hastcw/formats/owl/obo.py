"""The OBO flat file format, versions 1.0 to 1.4 (https://owlcollab.github.io/oboformat/doc/obo-syntax.html)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, filterfalse

from hastcw.formats.owl.document import Document
from hastcw.formats.owl.triples import (
    ALTERNATIVE_ID,
    CLASS,
    COMMENT,
    DEFINITION,
    DEPRECATED,
    EQUIVALENT_CLASS,
    EXACT_SYNONYM,
    IMPORTS,
    LABEL,
    OBO,
    OWL,
    RDFS,
    REPLACED_BY,
    STANDARD_PREFIXES,
    SUBCLASS_OF,
    SUBPROPERTY_OF,
    TYPE,
    Literal,
    Triple,
    collection,
    defined_as,
    subclass_of_some,
)

_Stanza = dict[str, list[str]]  # the values of each tag, as written

_TEXTS = {"name": LABEL, "alt_id": ALTERNATIVE_ID, "is_obsolete": DEPRECATED, "comment": COMMENT}
_LINKS = {"is_a": SUBCLASS_OF, "equivalent_to": EQUIVALENT_CLASS, "disjoint_from": OWL + "disjointWith"}
_LINKS["replaced_by"] = REPLACED_BY[0]
_RELATION_LINKS = {
    "is_a": SUBPROPERTY_OF,
    "inverse_of": OWL + "inverseOf",
    "domain": RDFS + "domain",
    "range": RDFS + "range",
}

# A value ends at a comment, or at {name=value} modifiers. Braces inside a chemical name are part of it.
_END = re.compile(r"\s(?:!|\{\s*[^\s={}]+\s*=)")
_IDS_END = re.compile(r"(?<!\\)[!{]")
_CONDITION = re.compile(r"[^!{]*\{[^}]*\bgci_relation\s*=")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"\s*(\w*)')
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}


def triples(document: Document) -> Iterator[Triple]:
    with document.text() as lines:
        stanzas = _stanzas(lines)
        _, header = next(stanzas)
        document.prefixes |= {words[0]: words[1] for words in map(str.split, header["idspace"]) if len(words) > 1}
        reader = _Reader(document, "".join(map(_unquoted, header["ontology"][:1])) or document.path.stem)
        yield from ((document.base, IMPORTS, _unquoted(value)) for value in header["import"])
        for kind, stanza in stanzas:
            if kind == "[Term]":
                yield from reader.term(stanza)
            elif kind == "[Typedef]" and document.all_axioms:
                yield from reader.relation(stanza)


def iri_of(id_: str, idspaces: Mapping[str, str] = STANDARD_PREFIXES, ontology: str = "") -> str:
    """Expand an OBO id.

    >>> iri_of("PO:0009001")
    'http://purl.obolibrary.org/obo/PO_0009001'
    """
    prefix, colon, local = id_.partition(":")
    if not colon:
        return f"{OBO}{ontology}#{id_}"
    if local.startswith("//") or prefix == "urn":
        return id_
    return idspaces[prefix] + local if prefix in idspaces else f"{OBO}{prefix}_{local}"


def _stanzas(lines: Iterable[str]) -> Iterator[tuple[str, _Stanza]]:
    """The header, then each stanza with its kind."""
    kind, start = "", 0
    stanza: _Stanza = defaultdict(list)
    for number, line in _joined(chain(lines, ["", "[End]"])):
        line = line.strip()
        if not line or line[0] == "!":
            continue
        if line[0] == "[" and "]" in line:
            if kind in ("[Term]", "[Typedef]") and len(stanza["id"]) != 1:
                raise SyntaxError(f"the {kind} at line {start} must have one id")
            yield kind, stanza
            kind, start, stanza = line[: line.index("]") + 1].title(), number, defaultdict(list)
            continue
        tag, colon, value = line.partition(":")
        tag, value = tag.rstrip().lower(), value.lstrip()
        if not colon or " " in tag or (not value and tag in ("id", "is_a")):
            raise SyntaxError(f"line {number} is not of the form 'tag: value'")
        if tag in ("def", "synonym") and value.startswith('"') and not _QUOTED.match(value):
            raise SyntaxError(f"line {number} has no closing quote")
        stanza[tag].append(value)


def _joined(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each line with its number. One that ends in a backslash goes on in the next."""
    start: list[str] = []
    for number, line in enumerate(lines, 1):
        if line.endswith("\\\n") and (len(line) - len(line.rstrip("\\\n"))) % 2 == 0 and not line.startswith("!"):
            start.append(line[:-2])
        else:
            yield number - len(start), "".join([*start, line]) if start else line
            start = []


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text) if "\\" in text else text


def _unquoted(value: str) -> str:
    return _unescaped(_END.split(value, maxsplit=1)[0].rstrip())


class _Reader:
    def __init__(self, document: Document, ontology: str) -> None:
        self._idspaces = STANDARD_PREFIXES | document.prefixes
        self._ontology = ontology
        self._all_axioms = document.all_axioms

    def term(self, stanza: _Stanza) -> Iterator[Triple]:
        iri = self._id(stanza)
        yield iri, TYPE, CLASS
        for tag, predicate in _TEXTS.items():
            yield from ((iri, predicate, Literal(_unquoted(value))) for value in stanza[tag])
        for tag in ("def", "synonym", "exact_synonym"):
            for quoted in filter(None, map(_QUOTED.match, stanza[tag])):
                if tag != "synonym" or quoted[2] == "EXACT":
                    yield iri, DEFINITION if tag == "def" else EXACT_SYNONYM, Literal(_unescaped(quoted[1]))
        yield from self._links(iri, stanza, _LINKS)

        if parts := [self._iris(value) for value in stanza["intersection_of"]]:
            genera, differentiae = [part[0] for part in parts if len(part) == 1], [p for p in parts if len(p) == 2]
            yield from defined_as(iri, genera, differentiae)
        if self._all_axioms:
            for value in filterfalse(_CONDITION.match, stanza["relationship"]):
                if len(pair := self._iris(value)) == 2:
                    yield from subclass_of_some(iri, *pair)
            if members := [member for value in stanza["union_of"] for member in self._iris(value)]:
                yield from collection(iri, OWL + "unionOf", members)

    def relation(self, stanza: _Stanza) -> Iterator[Triple]:
        iri = self._id(stanza)
        yield iri, TYPE, OWL + "ObjectProperty"
        yield from self._links(iri, stanza, _RELATION_LINKS)
        if "true" in map(_unquoted, stanza["is_transitive"]):
            yield iri, TYPE, OWL + "TransitiveProperty"

    def _id(self, stanza: _Stanza) -> str:
        return iri_of(_unquoted(stanza["id"][0]), self._idspaces, self._ontology)

    def _links(self, iri: str, stanza: _Stanza, predicates: dict[str, str]) -> Iterator[Triple]:
        for tag, predicate in predicates.items():
            for value in filterfalse(_CONDITION.match, stanza[tag]):
                yield from ((iri, predicate, other) for other in self._iris(value)[:1])

    def _iris(self, value: str) -> list[str]:
        return [iri_of(_unescaped(id_), self._idspaces, self._ontology) for id_ in _IDS_END.split(value)[0].split()]
