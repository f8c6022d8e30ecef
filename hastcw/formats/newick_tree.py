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

_SUPPORT = re.compile(r"(?:[\d.]++(?:[eE][-+]?\d+)?/?)++")
_HYBRID = re.compile(r"[^']*#[A-Z]+\d+")


def read_newick(path: Path) -> ConceptGraph:
    """A clade with no name is called by the first tips of its outer branches: `Malus to Rosa`."""
    text = unfenced(read_text(path)).strip()
    nodes = [_only_tree(path, text)]
    for node in nodes:
        nodes += node.descendants
    if _is_unrooted(text, nodes):
        raise HastcwError(
            f"{path} is an unrooted tree, whose brackets do not say which groups are clades. Root it, on an outgroup "
            "for example. If its outermost bracket is the root, start the file with [&R]."
        )
    names: dict[newick.Node, str] = {}
    first_tips: dict[newick.Node, str] = {}
    for node in reversed(nodes):
        label, below = (node.unquoted_name or "").strip(), node.descendants
        if not (label or below):
            raise HastcwError(f"{path} has a tip with no name. Name each tip, and remove any stray comma.")
        if _HYBRID.fullmatch(node.name or ""):
            raise HastcwError(f"{path} is a network, with the hybrid {label}. Give it as a table of `child,parent`.")
        first_tips[node] = first_tips[below[0]] if below else label
        names[node] = label if _is_named(node) else f"{first_tips[below[0]]} to {first_tips[below[-1]]}"

    graph, ids, uses = ConceptGraph(), {}, Counter[str]()
    for node in nodes:
        uses[name := names[node]] += 1
        ids[node] = name if uses[name] == 1 else f"{name} ({uses[name]})"
        graph.add(ids[node], name if (node.name or "").startswith("'") else name.replace("_", " "))
        if node.ancestor:
            graph.link(ids[node], ids[node.ancestor])
    if repeated := [repr(name) for name, count in uses.items() if count > 1]:
        warn(
            f"{path}: these names occur more than once, and each place is a concept of its own: {listing(repeated, 5)}."
        )
    return graph


def _is_named(node: newick.Node) -> bool:
    return bool(node.name) and not (node.descendants and _SUPPORT.fullmatch(node.name))


def _is_unrooted(text: str, nodes: list[newick.Node]) -> bool:
    """The file says so, or has what PHYLIP, RAxML and IQ-TREE write: a binary tree with three branches at its base."""
    if stated := re.search(r"(?i)\[&([RU])\]", text):
        return stated[1] in "Uu"
    base, *clades = (node for node in nodes if node.descendants)
    is_binary = all(len(clade.descendants) == 2 for clade in clades)
    return len(base.descendants) == 3 and is_binary and not any(map(_is_named, [base, *clades]))


def _only_tree(path: Path, text: str) -> newick.Node:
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
