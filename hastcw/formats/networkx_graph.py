"""A networkx graph, whose edges run from parent to child."""

import networkx as nx

from hastcw.errors import HastcwError, refuse
from hastcw.graph.concept_graph import ConceptGraph, cycle_faults


def read_networkx(source: nx.Graph) -> ConceptGraph:
    """A node's id is its text. Its attributes `name` (or `label`), `synonyms` and `description` are read too."""
    if not source.is_directed():
        raise HastcwError("The networkx graph has no direction. Give a DiGraph whose edges run from parent to child.")
    graph = ConceptGraph()
    for node, about in source.nodes(data=True):
        synonyms = about.get("synonyms", ())
        synonyms = [synonyms] if isinstance(synonyms, str) else [str(synonym) for synonym in synonyms]
        graph.add(
            str(node), str(about.get("name", about.get("label", ""))), synonyms, str(about.get("description", ""))
        )
    for parent, child, *_ in source.edges:
        graph.parents.setdefault(str(child), []).append(str(parent))

    faults = ["two nodes have the same text"] if len(graph.names) < len(source) else []
    refuse("The networkx graph is not a hierarchy", [*faults, *cycle_faults(graph.parents)])
    roots, leaves = len(source) - len(graph.parents), len(source) - len(set().union(*graph.parents.values()))
    if roots > leaves:
        raise HastcwError(
            f"The networkx graph has more roots ({roots:,}) than leaves ({leaves:,}). Edges must run from parent to "
            "child: if they run the other way, give `graph.reverse()`. If not, put one node above all the roots."
        )
    return graph
