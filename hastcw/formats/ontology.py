"""Ontologies: read in any syntax, with the files that they import, or from owlready2; written as RDF/XML."""

import io
import re
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from hastcw.errors import HastcwError, listing, warn
from hastcw.formats.owl.document import Document, open_document
from hastcw.formats.owl.hierarchy import Hierarchy
from hastcw.formats.owl.imports import find_import
from hastcw.formats.owl.reasoner import Reasoner
from hastcw.formats.owl.syntaxes import syntax_of, triples_of
from hastcw.formats.owl.triples import OWL, RDF, RDFS, SAVED, SKOS
from hastcw.graph.concept_graph import ConceptGraph, iri_end

PLAIN_ID = "urn:hastcw:"
"""What makes an IRI of an id that is none."""

_IRI = re.compile(r"""(?:https?://|file:/|urn:)[^\s<>"{}|\\^`\x00-\x1f]+""")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_OWL_START = f"""<?xml version="1.0" encoding="UTF-8"?>
<rdf:RDF xmlns:rdf="{RDF}"
         xmlns:rdfs="{RDFS}"
         xmlns:owl="{OWL}"
         xmlns:skos="{SKOS}"
         xmlns:hastcw="{SAVED}">"""
_ANNOTATIONS = [
    SKOS + "altLabel",
    *(SAVED + name for name in ("allParents", "parent", "sourceParent", "label", "keep")),
]


def read_ontology(path: Path, *, reason: bool = False) -> ConceptGraph:
    """The classes and is-a edges that the ontology states and, with `reason`, those that HermiT infers."""
    reasoner = Reasoner(path) if reason else None
    hierarchy = Hierarchy()
    prefixes: dict[str, str] = {}
    unfinished = []  # files that may have been cut short, though they parse
    imports: dict[str, Path | None] = {}

    files = [path]
    for file in files:
        with open_document(file, all_axioms=reason) as document:
            syntax = syntax_of(document)
            triples = triples_of(document, syntax)
            hierarchy.extend(reasoner.noting(triples) if reasoner else triples)
            prefixes = document.prefixes | prefixes
            if syntax.endings and document.tail().rstrip(b" \t")[-1:] not in syntax.endings:
                unfinished.append(file)
        for iri in hierarchy.imports():
            if iri not in imports:
                imports[iri] = found = find_import(iri, path) or find_import(iri, file)
                if found and not any(map(found.samefile, files)):
                    files.append(found)

    if missing := [iri for iri in hierarchy.imports() if not imports[iri]]:
        warn(
            f"{path} imports {listing(missing, 5)}, which is not here and is never downloaded. If you need its "
            "classes, save it beside this file or list it in catalog-v001.xml."
        )
    graph = _graph(path, hierarchy, reasoner)
    graph.prefixes = prefixes
    for file in unfinished:
        _suspect_truncation(file, graph)
    return graph


def read_owlready2(source: Any, *, reason: bool = False) -> ConceptGraph:
    """The same from an owlready2 `Ontology`, with the imports that it has loaded, or from a whole `World`."""
    name = Path(getattr(source, "name", "owlready2's world"))
    hierarchy, reasoner = Hierarchy(), Reasoner(name) if reason else None
    for part in source.indirectly_imported_ontologies() if hasattr(source, "base_iri") else [source]:
        part.save(file := io.BytesIO(), format="ntriples")
        file.seek(0)
        triples = triples_of(document := Document(name, file), syntax_of(document))
        hierarchy.extend(reasoner.noting(triples) if reasoner else triples)
    return _graph(name, hierarchy, reasoner)


def owl_text(graph: ConceptGraph) -> str:
    """RDF/XML with every edge. Annotations hold the chosen parents, the class labels and the like."""
    labels = graph.labels_by_concept()
    lines = [
        _OWL_START,
        '  <owl:Ontology rdf:about="http://example.org/hastcw/tree">',
        *([] if graph.all_parents is None else [_literal("hastcw:allParents", str(graph.all_parents).lower())]),
        "  </owl:Ontology>",
        *(f'  <owl:AnnotationProperty rdf:about="{iri}"/>' for iri in _ANNOTATIONS),
    ]
    for id_, name in graph.names.items():
        lines += [
            f'  <owl:Class rdf:about="{_iri(id_)}">',
            _literal("rdfs:label", name),
            *(_link("rdfs:subClassOf", parent) for parent in graph.parents.get(id_, ())),
            *([_link("hastcw:parent", graph.pins[id_])] if id_ in graph.pins else []),
            *(_link("hastcw:sourceParent", parent) for parent in graph.source_parents.get(id_, ())),
            *(_literal("hastcw:label", label) for label in labels[id_]),
            *([_literal("hastcw:keep", "true")] if id_ in graph.kept else []),
            *(_literal("skos:altLabel", word) for word in graph.synonyms.get(id_, ())),
            *([_literal("rdfs:comment", graph.descriptions[id_])] if id_ in graph.descriptions else []),
            "  </owl:Class>",
        ]
    return "\n".join([*lines, "</rdf:RDF>\n"])


def _graph(source: Path, hierarchy: Hierarchy, reasoner: Reasoner | None) -> ConceptGraph:
    if reasoner:
        hierarchy.extend(reasoner.inferred())
    graph = hierarchy.graph()
    if not graph.names.keys() - graph.retired:
        raise HastcwError(
            f"{source} has no classes (owl:Class, rdfs:Class, skos:Concept or [Term]) that are not obsolete. "
            "Give the file that holds the hierarchy itself."
        )
    ids = chain(graph.names, *graph.source_parents.values())
    plain = {id_: unquote(id_.removeprefix(PLAIN_ID)) for id_ in ids if id_.startswith(PLAIN_ID)}
    return graph.renamed(plain) if plain else graph


def _suspect_truncation(path: Path, graph: ConceptGraph) -> None:
    """A last line with no line end may just be typed so. Along with parents that never come, it is a cut."""
    if lost := sorted({parent for parents in graph.parents.values() for parent in parents}.difference(graph.names)):
        raise HastcwError(
            f"{path} looks truncated: it stops in the middle of a line, and never declares the parents "
            f"{listing(map(iri_end, lost), 3)}. Download it again or, if it is whole, end its last line."
        )
    warn(f"{path} stops in the middle of a line, so it may be truncated. If it is whole, end its last line.")


def _iri(id_: str) -> str:
    return escape(id_) if _IRI.fullmatch(id_) and not id_.startswith(PLAIN_ID) else PLAIN_ID + quote(id_, safe="")


def _link(tag: str, id_: str) -> str:
    return f'    <{tag} rdf:resource="{_iri(id_)}"/>'


def _literal(tag: str, text: str) -> str:
    return f"    <{tag}>{escape(_NOT_IN_XML.sub(' ', text), quote=False)}</{tag}>"
