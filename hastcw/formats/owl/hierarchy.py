"""What an edge is and what a concept is called: the rules, once for every syntax."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from hastcw.formats.owl.triples import (
    ALTERNATIVE_ID,
    CLASS,
    COMMENT,
    DEFINITION,
    DEPRECATED,
    EQUIVALENT_CLASS,
    EXACT_SYNONYM,
    FIRST,
    IMPORTS,
    INTERSECTION_OF,
    LABEL,
    OBO_IN_OWL,
    ONTOLOGY,
    OWL,
    PLAIN_LITERAL,
    RDFS,
    REPLACED_BY,
    REST,
    SAVED,
    SKOS,
    SKOS_XL,
    SUBCLASS_OF,
    THING,
    TYPE,
    Blank,
    Literal,
    Node,
    Triple,
)
from hastcw.graph.concept_graph import ConceptGraph

_CONCEPT_TYPES = {CLASS, RDFS + "Class", SKOS + "Concept"}
_OBSOLETE = OBO_IN_OWL + "ObsoleteClass"  # the parent of obsolete terms in older OBO releases

# Each in order of preference.
_NAMES = [LABEL, SKOS + "prefLabel"]
_SYNONYMS = [EXACT_SYNONYM, SKOS + "altLabel", ALTERNATIVE_ID]
_DEFINITIONS = [DEFINITION, SKOS + "definition"]

_LINKS = [TYPE, SUBCLASS_OF, EQUIVALENT_CLASS, INTERSECTION_OF, FIRST, REST, IMPORTS, *REPLACED_BY]
_LINKS += [SKOS + "broader", SKOS + "narrower", SKOS_XL + "prefLabel", SKOS_XL + "altLabel"]
_TEXTS = [*_NAMES, *_SYNONYMS, *_DEFINITIONS, COMMENT, DEPRECATED, SKOS_XL + "literalForm"]
_LINKS += [SKOS + "broaderTransitive", SKOS + "narrowerTransitive", SAVED + "parent", SAVED + "sourceParent"]
_TEXTS += [SAVED + "label", SAVED + "keep", SAVED + "allParents", *REPLACED_BY]


class Hierarchy:
    """Keeps the triples that bear on the hierarchy, from any number of files, and makes the graph of them."""

    def __init__(self) -> None:
        self._links: dict[str, list[tuple[Node, Node]]] = {predicate: [] for predicate in _LINKS}
        self._texts: dict[str, list[tuple[Node, Literal]]] = {predicate: [] for predicate in _TEXTS}

    def extend(self, triples: Iterable[Triple]) -> None:
        links, texts = self._links, self._texts
        for subject, predicate, value in triples:
            if isinstance(value, Literal):
                if predicate in texts:
                    texts[predicate].append((subject, _unpacked(value) if value.datatype == PLAIN_LITERAL else value))
            elif predicate in links:
                links[predicate].append((subject, value))

    def imports(self) -> list[str]:
        """The ontologies that are imported, but for those that have been read."""
        read = {node for node, kind in self._links[TYPE] if kind == ONTOLOGY}
        return [iri for _, iri in self._links[IMPORTS] if isinstance(iri, str) and iri not in read]

    def graph(self) -> ConceptGraph:
        edges = list(self._edges())
        names, synonyms = self._ranked(_NAMES), self._ranked(_SYNONYMS)
        descriptions = self._ranked([COMMENT]) | self._ranked(_DEFINITIONS)
        concepts = [node for node, kind in self._links[TYPE] if kind in _CONCEPT_TYPES and isinstance(node, str)]
        # Plain RDFS and SKOS often declare nothing: only a parent of which the file says nothing is undeclared.
        concepts += [child for child, _ in edges]
        concepts += [parent for _, parent in edges if parent in names]

        graph = ConceptGraph()
        for concept in dict.fromkeys(concepts):
            if concept != THING:
                name, *others = names.get(concept) or [""]
                others += synonyms.get(concept, ())
                description = descriptions[concept][0] if concept in descriptions else ""
                graph.add(concept, name or None, others, description)
        for child, parent in edges:
            if child != THING and parent != THING:
                graph.link(child, parent)
        graph.retired = {node: [] for node in self._retired() if isinstance(node, str)}
        for predicate in REPLACED_BY:  # which OBO ontologies give as an IRI or as text
            texts = [(node, literal.text.strip()) for node, literal in self._texts[predicate]]
            for old, new in _named([*self._links[predicate], *texts]):
                if old in graph.retired:
                    graph.retired[old].append(new)
        self._add_saved(graph)
        return graph

    def _add_saved(self, graph: ConceptGraph) -> None:
        pins = _named(self._links[SAVED + "parent"])
        graph.pins = {child: parent for child, parent in pins if len(graph.parents.get(child, ())) > 1}
        for child, parent in _named(self._links[SAVED + "sourceParent"]):
            graph.source_parents.setdefault(child, []).append(parent)
        graph.labels = {label.text: str(node) for node, label in self._texts[SAVED + "label"]}
        graph.kept = {str(node) for node, flag in self._texts[SAVED + "keep"] if _is_true(flag)}
        graph.all_parents = max((_is_true(flag) for _, flag in self._texts[SAVED + "allParents"]), default=None)

    def _edges(self) -> Iterator[tuple[str, str]]:
        links = self._links
        lists, first, rest = dict(links[INTERSECTION_OF]), dict(links[FIRST]), dict(links[REST])

        def members(cell: Node | None) -> Iterator[str]:
            """The named members of a list, which in a damaged file may run in a circle."""
            seen = set()
            while cell in first and cell not in seen:
                seen.add(cell)
                if isinstance(member := first[cell], str):
                    yield member
                cell = rest.get(cell)

        named = _named([*links[SUBCLASS_OF], *links[SKOS + "broader"], *_reversed(links[SKOS + "narrower"])])
        yield from named
        if far := _named([*links[SKOS + "broaderTransitive"], *_reversed(links[SKOS + "narrowerTransitive"])]):
            placed = {child for child, _ in named}
            yield from ((child, parent) for child, parent in far if child not in placed)

        above = [*links[SUBCLASS_OF], *links[EQUIVALENT_CLASS], *_reversed(links[EQUIVALENT_CLASS])]
        intersections = [(child, lists[node]) for child, node in above if isinstance(node, Blank) and node in lists]
        for child, cell in intersections + links[INTERSECTION_OF]:
            if isinstance(child, str):
                yield from ((child, parent) for parent in members(cell))

    def _retired(self) -> Iterator[Node]:
        yield from (node for node, flag in self._texts[DEPRECATED] if _is_true(flag))
        yield from (node for node, kind in self._links[TYPE] if kind == OWL + "DeprecatedClass")
        yield from (node for node, parent in self._links[SUBCLASS_OF] if parent == _OBSOLETE)
        yield _OBSOLETE

    def _ranked(self, predicates: list[str]) -> dict[Node, list[str]]:
        """Each node's texts: English, untagged, then the rest. Ties go by predicate and text, never by file order."""
        found = defaultdict(list)
        for preference, predicate in enumerate(predicates):
            for node, (text, language, _) in self._literals(predicate):
                if text := text.strip():
                    found[node].append((_language_rank(language), preference, text))
        return {node: [text for _, _, text in sorted(texts)] for node, texts in found.items()}

    def _literals(self, predicate: str) -> Iterator[tuple[Node, Literal]]:
        yield from self._texts[predicate]
        # In SKOS-XL a label is a node of its own, which holds the text.
        if labelled := self._links.get(predicate.replace(SKOS, SKOS_XL)):
            forms = dict(self._texts[SKOS_XL + "literalForm"])
            yield from ((node, forms[label]) for node, label in labelled if label in forms)


def _unpacked(literal: Literal) -> Literal:
    """An rdf:PlainLiteral ends in `@` and its language, if any. The OWL API leaves both out."""
    tagged = not literal.language and re.fullmatch(r"(?s)(.*)@((?:[A-Za-z]{2,3}(?:-\w+)*)?)", literal.text)
    return Literal(tagged[1], tagged[2]) if tagged else literal


def _named(pairs: list[tuple[Node, Node]]) -> list[tuple[str, str]]:
    return [(a, b) for a, b in pairs if isinstance(a, str) and isinstance(b, str)]


def _is_true(flag: Literal) -> bool:
    return flag.text.strip().lower() in ("true", "1")


def _reversed(pairs: list[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
    return [(b, a) for a, b in pairs]


def _language_rank(tag: str) -> int:
    tag = tag.lower()
    return 0 if tag == "en" else 1 if tag.startswith("en-") else 2 if not tag else 3
