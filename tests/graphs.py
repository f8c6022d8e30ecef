"""Graphs for tests: small ones written as edges, and random ones with several parents."""

import networkx as nx
from hypothesis import strategies as st

from hastcw.graph.concept_graph import ConceptGraph


def graph_of(*edges):
    """From texts such as "pear < pome < fruit"."""
    graph = ConceptGraph()
    for text in edges:
        names = text.split(" < ")
        for name, parent in zip(names, [*names[1:], None], strict=True):
            graph.add(name)
            if parent:
                graph.link(name, parent)
    return graph


@st.composite
def random_dags(draw):
    """A networkx graph with edges from parent to child."""
    dag = nx.DiGraph()
    for child in range(draw(st.integers(1, 14))):
        dag.add_node(f"c{child}")
        parents = draw(st.sets(st.integers(0, child - 1), max_size=3)) if child else ()
        dag.add_edges_from((f"c{parent}", f"c{child}") for parent in sorted(parents))
    return dag


def graph_from(dag, order=list):
    return graph_of(*order(list(dag)), *order([f"{child} < {parent}" for parent, child in dag.edges]))


def parents_of(tree):
    return {concept.id: concept.parent for concept in tree}
