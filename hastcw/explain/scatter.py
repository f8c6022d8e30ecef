"""Figures with a dot for each sample: the map (the paper's Fig. 4) and the plane of two axes (Fig. 6)."""

from itertools import pairwise
from typing import Any

import altair as alt
import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain.study import Source, Study
from hastcw.explain.style import (
    BLUE,
    GREEN,
    GREY,
    MUTED,
    ORANGE,
    PALETTE,
    TIP,
    VERMILION,
    WIDTH,
    Chart,
    chart_of,
    constants,
    expression,
    finished,
    numbered_colours,
)
from hastcw.graph.relations import TOP

UNLIT = "#dde1e6"


def latent_map(run: Source, concept: str | None = None) -> Chart:
    """The UMAP map of the held-out samples, coloured by branch. Given a concept, only its samples are lit."""
    study = Study.of(run)
    lit = TOP if concept is None else study.find(concept)
    branches, branch = study.groups(len(PALETTE))
    names, colours = [study.names[concept] for concept in branches], list(PALETTE[: len(branches)])
    inside = study.in_groups(study.labels[study.dots], branch)
    shades = np.where(inside.sum(1) == 1, inside.argmax(1), len(names)).tolist()
    if len(names) in shades:
        rest = ("Several, or others", MUTED) if study.several_labels else ("Other branches", GREY)
        names, colours = [*names, rest[0]], [*colours, rest[1]]
    places, method = study.layout.result()
    rows = [dot | {"branch": shade} for dot, shade in zip(_dots(study, places), shades, strict=True)]
    longest = max(map(len, names))
    columns = 3 if longest <= 12 else 2 if longest <= 22 else 1
    # The first two shades are for a lit concept and all else. The legend lists those, or else the branches.
    listed = expression(f"lit == {TOP} ? sequence(2, {2 + len(names)}) : [0, 1]")
    words = "(datum.value ? branches : [lit_name])"
    chart = (
        chart_of(rows)
        .transform_calculate(front=_inside("lit"), shade=f"lit == {TOP} ? 2 + datum.branch : datum.front ? 0 : 1")
        .mark_circle(size=_dot_size(study), opacity=0.8)
        .encode(
            alt.X("x:Q", axis=None, scale=alt.Scale(domain=[-0.03, 1.03], nice=False)),
            alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[-0.03, 1.03], nice=False)),
            numbered_colours("shade", [VERMILION, UNLIT, *colours], words, columns, values=listed),
            alt.Order("front:Q"),
            tooltip=TIP,
        )
        .add_params(
            *constants(lit=lit, lit_name="" if lit == TOP else study.names[lit], branches=["", "All others", *names])
        )
        .properties(width=WIDTH, height=WIDTH * 7 // 10)
    )
    return finished(study, chart, "Map of the latent space", method, study.dots_note)


def concept_plane(run: Source, across: str | None = None, up: str | None = None) -> Chart:
    """The held-out samples by their activations on two concepts' axes. By default, those of two siblings."""
    study = Study.of(run)
    default = two_siblings(study)
    pair = [usual if name is None else study.find_axis(name) for name, usual in zip((across, up), default, strict=True)]
    places = study.scaled(study.z[study.dots])[:, [study.column[concept] for concept in pair]]
    first, second = _inside("chosen[0]"), _inside("chosen[1]")
    # In a tree, a sample of both concepts takes the colour of the lower one, which comes later.
    overlap = study.several_labels or study.several_parents
    both = "3" if overlap else "(chosen[1] > chosen[0] ? 1 : 0)"
    colours = [BLUE, ORANGE, GREY, GREEN] if overlap else [BLUE, ORANGE, GREY]
    unit = alt.Scale(domain=[0, 1], padding=6)
    axis = alt.Axis(title=None, tickCount=5)
    dots = (
        alt.Chart()
        .transform_calculate(side=f"{first} ? ({second} ? {both} : 0) : {second} ? 1 : 2", front="datum.side != 2")
        .mark_circle(size=_dot_size(study), opacity=expression("datum.side == 2 ? 0.4 : 0.85"))
        .encode(
            alt.X("x:Q", scale=unit, axis=axis),
            alt.Y("y:Q", scale=unit, axis=axis),
            numbered_colours("side", colours, "[pair[0], pair[1], 'Neither', 'Both']", columns=1, offset=30),
            alt.Order("front:Q"),
            tooltip=TIP,
        )
    )
    # An axis's own title cannot follow a parameter.
    titles = [
        chart_of([{}]).mark_text(
            text=expression(f"pair[{side}]"), x=expression(x), y=expression(y), angle=angle, limit=300, fontSize=12
        )
        for side, (x, y, angle) in enumerate([("width / 2", "height + 30", 0), ("-36", "height / 2", 270)])
    ]
    chart = (
        alt.layer(dots, *titles, data={"name": "dots", "values": _dots(study, places)})
        .add_params(*constants(pair=[study.names[concept] for concept in pair], chosen=pair))
        .properties(width=WIDTH, height=WIDTH * 7 // 10)
    )
    return finished(study, chart, "The plane of two concepts", study.dots_note, study.axes_note)


def two_siblings(study: Study) -> list[int]:
    """The first pair of siblings with axes and samples, below the top level if there is one there."""
    axes = study.axes.tolist()
    if len(axes) < 2:
        raise HastcwError("A plane needs two concept axes, and this run has fewer.")
    present = [concept for concept in axes if study.counts[concept]]
    pairs = [list(pair) for pair in pairwise(present) if study.tree.relations.are_brothers(*np.array(pair))]
    lower = [pair for pair in pairs if len(study.lines[pair[0]]) > len(study.lines[axes[0]])]
    return (lower or pairs or [axes[:2]])[0]


def _dots(study: Study, places: np.ndarray) -> list[dict[str, Any]]:
    labels = study.labels[study.dots].tolist()
    over = {label: study.over([label]) for label in set(labels)}
    return [
        {"x": round(x, 4), "y": round(y, 4), "row": row, "over": over[label], "tip": study.names[label]}
        for (x, y), row, label in zip(places.tolist(), study.dots.tolist(), labels, strict=True)
    ]


def _dot_size(study: Study) -> int:
    return int(np.clip(1000 / np.sqrt(len(study.dots)), 20, 90))


def _inside(concept: str) -> str:
    return f"({concept} == {TOP} || indexof(datum.over, {concept}) >= 0)"
