"""A tree as YAML or OWL text that reads back as the same tree."""

import re
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from typing import Any
from urllib.parse import quote, unquote

import yaml

from hastcw.graph.concept_graph import ConceptGraph
from hastcw.graph.parents import as_graph
from hastcw.graph.tree import ConceptTree

PLAIN_ID = "urn:hastcw:"
"""What makes an IRI of an id that is none."""
DEEPEST_PLAIN_YAML = 30

_IRI = re.compile(r"""(?:https?://|file:/|urn:)[^\s<>"{}|\\^`\x00-\x1f]+""")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_OWL_START = """<?xml version="1.0" encoding="UTF-8"?>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
         xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#"
         xmlns:owl="http://www.w3.org/2002/07/owl#"
         xmlns:skos="http://www.w3.org/2004/02/skos/core#">
  <owl:Ontology rdf:about="http://example.org/hastcw/tree"/>
  <owl:AnnotationProperty rdf:about="http://www.w3.org/2004/02/skos/core#altLabel"/>"""


def yaml_text(tree: ConceptTree) -> str:
    """Plain nesting if that says everything, or else the long form as a flat list."""
    content = _nesting(tree, None) if _is_plain(tree) else {"concepts": list(_entries(tree))}
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=False, width=120)


def owl_text(tree: ConceptTree) -> str:
    """RDF/XML. Class labels become synonyms, so that they still match.

    OWL cannot say which parent is the chosen one. So the others are written only if reading would choose the same.
    """
    graph, labels = as_graph(tree), _labels(tree)
    lines = [_OWL_START]
    for concept in tree:
        parents = graph.parents.get(concept.id, [])[: 1 if graph.pins else None]
        unsaid = [label for label in labels[concept.id] if label not in (concept.id, concept.name)]
        lines += [
            f'  <owl:Class rdf:about="{_iri(concept.id)}">',
            _literal("rdfs:label", concept.name),
            *(f'    <rdfs:subClassOf rdf:resource="{_iri(parent)}"/>' for parent in parents),
            *(_literal("skos:altLabel", word) for word in dict.fromkeys([*concept.synonyms, *unsaid])),
            *([_literal("rdfs:comment", concept.description)] if concept.description else []),
            "  </owl:Class>",
        ]
    return "\n".join([*lines, "</rdf:RDF>\n"])


def with_plain_ids(graph: ConceptGraph) -> ConceptGraph:
    """Give back the ids that `owl_text` had to turn into IRIs."""
    plain = {id_: unquote(id_.removeprefix(PLAIN_ID)) for id_ in graph.names if id_.startswith(PLAIN_ID)}
    return graph.renamed(plain) if plain else graph


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Writes as a person would: `Mango:` for a leaf, and tuples on one line."""


_Dumper.add_representer(type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", ""))
_Dumper.add_representer(tuple, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True))


def _is_plain(tree: ConceptTree) -> bool:
    bare = all(c.id == c.name and not (c.synonyms or c.description or tree.all_parents(c.id)[1:]) for c in tree)
    shallow = len(tree.lineage(tree.ids[-1])) <= DEEPEST_PLAIN_YAML
    return bare and shallow and all(label == id_ for label, id_ in tree.labels.items())


def _nesting(tree: ConceptTree, id_: str | None) -> Any:
    children = tree.children(id_)
    if any(tree.children(child.id) for child in children):
        return {child.name: _nesting(tree, child.id) for child in children}
    return tuple(child.name for child in children) or None


def _entries(tree: ConceptTree) -> Iterator[dict[str, Any]]:
    graph, labels = as_graph(tree), _labels(tree)
    for concept in tree:
        parents = graph.parents.get(concept.id, [])
        several = len(parents) > 1
        entry = {
            "id": concept.id != concept.name and concept.id,
            "name": concept.name,
            "parent": graph.pins.get(concept.id) if several else concept.parent,
            "parents": several and tuple(sorted(parents)),
            "synonyms": concept.synonyms,
            "labels": tuple(labels[concept.id]),
            "description": concept.description,
        }
        yield {field: value for field, value in entry.items() if value}


def _labels(tree: ConceptTree) -> dict[str, list[str]]:
    labels = defaultdict(list)
    for label, id_ in tree.labels.items():
        labels[id_].append(label)
    return labels


def _iri(id_: str) -> str:
    return escape(id_) if _IRI.fullmatch(id_) and not id_.startswith(PLAIN_ID) else PLAIN_ID + quote(id_, safe="")


def _literal(tag: str, text: str) -> str:
    return f"    <{tag}>{escape(_NOT_IN_XML.sub(' ', text), quote=False)}</{tag}>"
