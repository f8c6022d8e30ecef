"""Read an ontology in any syntax, with the files that it imports, as a graph of concepts."""

from pathlib import Path

from hastcw.errors import HastcwError, listing, warn
from hastcw.formats.owl.document import open_document
from hastcw.formats.owl.hierarchy import Hierarchy
from hastcw.formats.owl.imports import find_import
from hastcw.formats.owl.reasoner import Reasoner
from hastcw.formats.owl.syntaxes import syntax_of, triples_of
from hastcw.graph.concept_graph import ConceptGraph, iri_end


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
            if syntax.endings and document.last_byte() not in syntax.endings:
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
    if reasoner:
        hierarchy.extend(reasoner.inferred())
    graph = hierarchy.graph()
    graph.prefixes = prefixes
    if not graph.names.keys() - graph.retired:
        raise HastcwError(
            f"{path} has no classes (owl:Class, rdfs:Class, skos:Concept or [Term]) that are not obsolete. "
            "Give the file that holds the hierarchy itself."
        )
    for file in unfinished:
        _suspect_truncation(file, graph)
    return graph


def _suspect_truncation(path: Path, graph: ConceptGraph) -> None:
    """A last line with no line end may just be typed so. Along with parents that never come, it is a cut."""
    if lost := sorted({parent for parents in graph.parents.values() for parent in parents}.difference(graph.names)):
        raise HastcwError(
            f"{path} looks truncated: it stops in the middle of a line, and never declares the parents "
            f"{listing(map(iri_end, lost), 3)}. Download it again or, if it is whole, end its last line."
        )
    warn(f"{path} stops in the middle of a line, so it may be truncated. If it is whole, end its last line.")
