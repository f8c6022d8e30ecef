"""A phylogeny in Newick. Branch lengths and support values are left out."""

import re
from collections import Counter
from itertools import accumulate
from pathlib import Path

import newick

from hastcw.errors import HastcwError, listing, warn
from hastcw.formats.text import read_text, unfenced
from hastcw.graph.concept_graph import ConceptGraph

DEEPEST = 400
"""The parser recurses, and passes over a clade's text once for each level above it."""

_SUPPORT = re.compile(r"(?:[\d.]+(?:e-?\d+)?/?)+")


def read_newick(path: Path) -> ConceptGraph:
    """A clade with no name is called by the first tips of its outer branches: `Malus to Rosa`."""
    nodes = [_only_tree(path)]
    for node in nodes:
        nodes += node.descendants
    names: dict[newick.Node, str] = {}
    first_tips: dict[newick.Node, str] = {}
    for node in reversed(nodes):
        label, below = (node.unquoted_name or "").strip(), node.descendants
        if not (label or below):
            raise HastcwError(f"{path} has a tip with no name. Name each tip, and remove any stray comma.")
        first_tips[node] = first_tips[below[0]] if below else label
        is_named = not below or (label and not _SUPPORT.fullmatch(label))
        names[node] = label if is_named else f"{first_tips[below[0]]} to {first_tips[below[-1]]}"

    graph, ids, uses = ConceptGraph(), {}, Counter[str]()
    for node in nodes:
        uses[name := names[node]] += 1
        ids[node] = name if uses[name] == 1 else f"{name} ({uses[name]})"
        graph.add(ids[node], name)
        if node.ancestor:
            graph.link(ids[node], ids[node.ancestor])
    if repeated := [repr(name) for name, count in uses.items() if count > 1]:
        warn(
            f"{path}: these names occur more than once, and each place is a concept of its own: {listing(repeated, 5)}."
        )
    return graph


def _only_tree(path: Path) -> newick.Node:
    text = unfenced(read_text(path)).strip()
    if text[:6].upper() == "#NEXUS":
        raise HastcwError(f"{path} is a NEXUS file. Export its tree as Newick.")
    marks = re.findall(r"'[^']*+'|\[[^][]*+\]|([()])", text)
    if max(accumulate((mark == "(") - (mark == ")") for mark in marks), default=0) > DEEPEST:
        raise HastcwError(f"{path} is nested deeper than the limit of {DEEPEST}. Give it as a table of `child,parent`.")
    try:
        trees = newick.loads(text, strip_comments=True)
    except ValueError as fault:
        raise HastcwError(
            f"{path} is not valid Newick: {fault}. Close each bracket, and put a name with spaces in single quotes."
        ) from None
    except RecursionError:
        raise HastcwError(f"{path} is nested too deeply. Give the tree as a table of `child,parent`.") from None
    trees = [tree for tree in trees if tree.descendants or tree.name]
    if len(trees) != 1 or not trees[0].descendants:
        raise HastcwError(f"{path} must hold just one Newick tree, such as `((Fuji,Gala)Apple,Pear)Fruit;`.")
    return trees[0]
