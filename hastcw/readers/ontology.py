"""Read an ontology file as a graph of concepts."""

from pathlib import Path

from hastcw.errors import HastcwError
from hastcw.graph.concept_graph import ConceptGraph
from hastcw.readers.owl import rdf_xml
from hastcw.readers.owl.document import open_document
from hastcw.readers.owl.hierarchy import Hierarchy


def read_ontology(path: Path, *, reason: bool = False) -> ConceptGraph:
    hierarchy = Hierarchy()
    with open_document(path) as document:
        try:
            hierarchy.extend(rdf_xml.triples(document))
        except SyntaxError as error:
            raise HastcwError(f"{path} is not valid RDF/XML: {error}") from None
    graph = hierarchy.graph()
    graph.prefixes.update(document.prefixes)
    return graph
