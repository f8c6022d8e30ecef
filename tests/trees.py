"""Trees for tests: small ones written as nesting, and random ones for Hypothesis."""

import networkx as nx
from hypothesis import strategies as st

from hastcw.graph.tree import Concept, ConceptTree

TOP = "(top)"


def nested(nesting, labels=None):
    """A tree from `{"Fruit": {"Apple": ["Fuji"], "Mango": None}}`, with each name as its id."""

    def walk(level, parent):
        for name, below in (level if isinstance(level, dict) else dict.fromkeys(level or ())).items():
            yield Concept(name, name, parent, (parent,) if parent else ())
            yield from walk(below, name)

    return ConceptTree(walk(nesting, None), labels)


def orchard():
    """Ragged, with two roots."""
    return nested(
        {
            "Fruit": {"Apple": ["Fuji", "Melrose"], "Pear": ["Anjou", "Bosc"], "Mango": None},
            "Weed": ["Snake Weed", "Parkinsonia"],
        }
    )


def diseases():
    """Each class lies under a crop and under a disease."""
    above = {"Crop": [], "Disease": [], "Tomato": ["Crop"], "Potato": ["Crop"], "Blight": ["Disease"]}
    above |= {"Mould": ["Disease"]}
    above |= {f"{crop} {ill}": [crop, ill] for crop in ("Tomato", "Potato") for ill in ("Blight", "Mould")}
    concepts = (Concept(id_, id_, next(iter(parents), None), tuple(parents)) for id_, parents in above.items())
    return ConceptTree(concepts, all_parents=True)


@st.composite
def random_trees(draw, min_size=1, max_size=20):
    """Ragged trees with any number of roots."""
    parents = [draw(st.integers(-1, i - 1)) for i in range(draw(st.integers(min_size, max_size)))]
    ids = [None if parent < 0 else f"c{parent}" for parent in parents]
    return ConceptTree(Concept(f"c{i}", f"c{i}", id_, (id_,) if id_ else ()) for i, id_ in enumerate(ids))


@st.composite
def random_graphs(draw, min_size=1, max_size=14):
    """The same with up to three parents for a concept, which all count."""
    concepts = []
    for child in range(draw(st.integers(min_size, max_size))):
        above = draw(st.lists(st.integers(0, child - 1), max_size=3, unique=True)) if child else []
        parents = tuple(f"c{parent}" for parent in above)
        concepts.append(Concept(f"c{child}", f"c{child}", parents[0] if parents else None, parents))
    return ConceptTree(concepts, all_parents=True)


def as_networkx(tree):
    """The tree as an oracle sees it: edges from parent to child, with the roots under TOP."""
    above = {c.id: (tree.keeps_all_parents and c.parents) or [c.parent or TOP] for c in tree}
    return nx.DiGraph([(parent, child) for child in above for parent in above[child]])
