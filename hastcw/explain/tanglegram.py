"""The tree that the latents imply, beside the ontology."""

from collections import defaultdict
from typing import Any

import altair as alt
import numpy as np
from scipy.cluster.hierarchy import linkage

from hastcw.errors import HastcwError
from hastcw.explain.study import Source, Study
from hastcw.explain.style import GREY, MUTED, PALETTE, TIP, WIDTH, Chart, chart_of, finished, in_pixels
from hastcw.explain.trees import name_room, outline, outline_rows, stripes, widest

MOST_LEAVES = 100
_ROW = 15
_UNTANGLING_ROUNDS = 5


def implied_tree(run: Source) -> Chart:
    """The ontology, joined class by class to the tree that average linkage makes of the classes' mean latents."""
    study = Study.of(run)
    groups, group = study.groups(MOST_LEAVES)
    inside = study.in_groups(study.labels, group)
    present = np.flatnonzero(inside.any(0))
    if len(present) < 2:
        raise HastcwError(f"A tree needs two classes with held-out {study.noun}s, and this run has fewer.")
    leaves = [groups[index] for index in present]
    merges = linkage(np.array([study.z[inside[:, index]].mean(0) for index in present]), "average")
    concepts, places = _untangled(study, leaves, merges)

    rows = outline_rows(study, concepts, _ROW)
    height = len(rows) * _ROW
    ys = (_ROW / 2 + places * (height - _ROW) / (len(leaves) - 1)).round(1).tolist()
    branch, row_of = study.groups(len(PALETTE))[1], dict(zip(concepts, rows, strict=True))
    links = [
        {"y": row_of[leaf]["y"], "y2": y, "tip": study.names[leaf], "colour": [*PALETTE, GREY][branch[leaf]]}
        for leaf, y in zip(leaves, ys, strict=True)
    ]
    room = name_room(widest(rows))
    tips = f"({room} + 0.4 * (width - {room}))"
    ends = in_pixels(x="x", x2="x2", y="y", y2="y2")
    joined = chart_of(links).transform_calculate(x=room, x2=tips).encode(alt.Color("colour:N", scale=None), TIP)
    forks = chart_of(_fork_lines(merges, ys)).transform_calculate(
        x=f"{tips} + datum.low * (width - {tips})", x2=f"{tips} + datum.high * (width - {tips})"
    )
    heading = chart_of([{}]).encode(y=alt.value(-10))
    chart = alt.layer(
        stripes(rows, _ROW, room),
        outline(rows, f"({room} - 5)"),
        forks.mark_rule(color=MUTED).encode(**ends),
        joined.mark_rule(strokeWidth=1.2, opacity=0.8).encode(**ends),
        *(joined.mark_circle(size=24, opacity=1).encode(**in_pixels(x=x, y=y)) for x, y in [("x", "y"), ("x2", "y2")]),
        heading.mark_text(text="The ontology", align="left", color=MUTED).encode(x=alt.value(0)),
        heading.mark_text(text="The latents' tree", align="right", color=MUTED).encode(x=alt.value("width")),
    )
    chart = chart.properties(width=WIDTH, height=height)
    return finished(
        study, chart, "The tree that the latents imply", study.groups_note(groups, group), study.parents_note
    )


def _untangled(study: Study, leaves: list[int], merges: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The ontology's concepts from top to bottom, and each leaf's place in the dendrogram.

    The order of siblings means nothing in either tree, so each is turned to follow the other. What still crosses then
    is mostly real disagreement.
    """
    concepts = study.with_ancestors(leaves)
    for _ in range(_UNTANGLING_ROUNDS):
        members = [[leaf] for leaf in range(len(leaves))]
        rows = np.array([concepts.index(leaf) for leaf in leaves])
        for fork in merges[:, :2].astype(int):
            _, upper, lower = min((rows[members[a]].mean(), members[a], members[b]) for a, b in (fork, fork[::-1]))
            members.append(upper + lower)
        places = np.argsort(members[-1])

        below = defaultdict(list)
        for leaf, place in zip(leaves, places, strict=True):
            for above in study.lines[leaf]:
                below[above].append(place)
        middle = {concept: (np.mean(places_below), concept) for concept, places_below in below.items()}
        concepts.sort(key={c: [middle[above] for above in study.lines[c]] for c in concepts}.__getitem__)
    return concepts, places


def _fork_lines(merges: np.ndarray, leaf_ys: list[float]) -> list[dict[str, Any]]:
    """The dendrogram's lines, with heights from 0 to 1."""
    ys, lines = list(leaf_ys), []
    heights = [0.0] * len(ys) + (merges[:, 2] / (merges[:, 2].max() or 1)).round(3).tolist()
    for node, (a, b) in enumerate(merges[:, :2].astype(int).tolist(), len(ys)):
        ys.append((ys[a] + ys[b]) / 2)
        lines.append({"low": heights[node], "high": heights[node], "y": ys[a], "y2": ys[b]})
        lines += [{"low": heights[child], "high": heights[node], "y": ys[child], "y2": ys[child]} for child in (a, b)]
    return lines
