"""Several sources as one graph."""

from collections.abc import Sequence

from hastcw.graph.concept_graph import ConceptGraph
from hastcw.graph.names import spellings


def merged(graphs: Sequence[ConceptGraph]) -> ConceptGraph:
    """Merge by concept id; the first source to name a concept wins. `PO:0009001` in a table is that IRI elsewhere."""
    if len(graphs) == 1:
        return graphs[0]
    whole = ConceptGraph()
    for graph in graphs:
        whole.update(graph)
    ids = set(whole.names).union(*whole.parents.values())
    full = {id_: iri for id_ in ids for iri in spellings(id_, whole.prefixes) if iri != id_ and iri in ids}
    return whole.renamed(full) if full else whole
