"""Concepts against concepts, in tree order: confusions and axis correlations."""

import math
from typing import Any

import altair as alt
import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain.study import Source, Study
from hastcw.explain.style import BLUE, GREY, TIP, VERMILION, Chart, chart_of, constants, expression, finished
from hastcw.graph.relations import TOP

MOST_ROWS = 120
_MOST_LABELS = 20
_SIDE = 420


def confusions(run: Source) -> Chart:
    """For each true class, the share of its samples that were given each class.

    With several labels, a label that is missed is taken for each one that is wrongly added.
    """
    study = Study.of(run)
    concepts, group = study.groups(MOST_ROWS)
    if len(concepts) < 2:
        raise HastcwError("Confusions need two classes, and this run has one.")
    names = [study.names[concept] for concept in concepts]
    true, chosen = (study.in_groups(classes, group) for classes in (study.labels, study.predicted))
    counts = np.diag((true & chosen).sum(0)) + (true & ~chosen).T.astype(float) @ (chosen & ~true)
    totals = true.sum(0).tolist()
    cells = [{"y": y, "x": x, "count": int(counts[y, x]), "of": totals[y]} for y, x in np.argwhere(counts).tolist()]
    mistakes = (
        f"The commonest mistake: {names[c['y']]} is taken for {names[c['x']]} "
        f"in {c['count']:,} of {c['of']:,} {study.noun}s."
        for c in sorted(cells, key=lambda cell: -cell["count"])
        if c["x"] != c["y"]
    )
    answer = "(datum.x == datum.y ? ' is right' : ' is taken for ' + names[datum.x])"
    shares = chart_of(cells).transform_calculate(
        value="datum.count / datum.of", tip=f"names[datum.y] + {answer} + ' in ' + datum.count + ' of ' + datum.of"
    )
    colour = alt.Color(
        "value:Q",
        scale=alt.Scale(type="sqrt", domain=[0, 1], range=["#ffffff", "#00497a"], interpolate="rgb"),
        legend=alt.Legend(
            title=f"Share of the row's {study.noun}s", format=".0%", values=[0, 0.25, 1], gradientLength=150
        ),
    )
    chart = _matrix(study, concepts, shares, colour, ("Predicted", "True"))
    several = "A label that is missed counts as taken for each one that is wrongly added."
    notes = study.groups_note(concepts, group), next(mistakes, ""), several if study.several_labels else ""
    return finished(study, chart, "Confusions", *notes)


def axis_correlations(run: Source) -> Chart:
    """The correlation of each pair of concept axes over the held-out samples."""
    study = Study.of(run)
    varying = study.axes[np.ptp(study.z[:, : len(study.axes)], axis=0) > 0].tolist()
    if len(varying) < 2:
        raise HastcwError("Correlations need two concept axes that vary, and this run has fewer.")
    concepts = study.depth_first(varying[:MOST_ROWS])
    values = np.corrcoef(study.z[:, [study.column[concept] for concept in concepts]].T).round(2).tolist()
    cells = (
        chart_of({"y": y, "value": row, "x": list(range(len(row)))} for y, row in enumerate(values))
        .transform_flatten(["x", "value"])
        .transform_calculate(tip="names[datum.y] + ' and ' + names[datum.x] + ': ' + format(datum.value, '.2f')")
    )
    colour = alt.Color(
        "value:Q",
        scale=alt.Scale(domain=[-1, 0, 1], range=[VERMILION, "#ffffff", BLUE], interpolate="rgb"),
        legend=alt.Legend(title="Correlation", values=[-1, 0, 1], gradientLength=150),
    )
    chart = _matrix(study, concepts, cells, colour, (None, None))
    note = f"The {len(concepts)} of {len(varying):,} axes that are nearest the top."
    return finished(study, chart, "Correlations between the concept axes", note if len(varying) > MOST_ROWS else "")


def _matrix(study: Study, concepts: list[int], cells: Chart, colour: Any, titles: tuple[str | None, ...]) -> Chart:
    """The cells, with a frame around each subtree. Where the rows are too many to name, their branches are named."""
    size = len(concepts)
    blocks = {
        concept: np.searchsorted(study.rank[concepts], study.spans[concept]).tolist()
        for concept in study.with_ancestors(concepts)
    }
    middles = {concept: row + 0.5 for row, concept in enumerate(concepts)}
    if size > _MOST_LABELS:
        every_few = dict(list(middles.items())[:: math.ceil(size / _MOST_LABELS)])
        middles = _branch_middles(study, blocks, size) or every_few
    ticks = list(middles.values())
    names, labels = ([study.names[concept] for concept in some] for some in (concepts, middles))
    axis: dict[str, Any] = {"values": ticks, "labelExpr": "labels[indexof(ticks, datum.value)]", "grid": False}
    axis |= {"domain": False, "labelOverlap": False, "labelFlush": False, "labelLimit": expression("label_room")}
    slant: dict[str, Any] = {"labelAngle": -90, "labelBaseline": "middle"} if len(ticks) > 6 else {"labelAngle": -35}
    places = (
        alt.X("x:Q", title=titles[0], scale=alt.Scale(domain=[0, size], nice=False), axis=alt.Axis(**axis, **slant)),
        alt.Y("y:Q", title=titles[1], scale=alt.Scale(domain=[size, 0], nice=False), axis=alt.Axis(**axis)),
        alt.X2(field="x2"),
        alt.Y2(field="y2"),
    )
    squares = sorted({(0, size), *((start, stop) for start, stop in blocks.values() if stop - start > 1)})
    frames = chart_of({"x": start, "y": start, "x2": stop, "y2": stop} for start, stop in squares)
    return (
        alt.layer(
            cells.transform_calculate(x2="datum.x + 1", y2="datum.y + 1").mark_rect().encode(*places, colour, TIP),
            frames.mark_rect(filled=False, stroke=GREY, strokeWidth=1).encode(*places),
        )
        .add_params(*constants(names=names, ticks=ticks, labels=labels, label_room=220))
        .properties(width=_SIDE, height=_SIDE)
    )


def _branch_middles(study: Study, blocks: dict[int, list[int]], size: int) -> dict[int, float]:
    """The branches that are tall enough for a label. One that holds most of the rows gives way to its children."""
    middles, branches = {}, study.children(TOP)
    for concept in branches:
        start, stop = blocks.get(concept, (0, 0))
        if stop - start > 2 * size / 3:
            branches += study.children(concept)
        elif stop - start >= size / _MOST_LABELS:
            middles[concept] = (start + stop) / 2
    return middles if len(middles) > 1 else {}
