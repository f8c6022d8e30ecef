"""The ontology as an indented outline, with each concept's scores or one photo's activations (the paper's Fig. 7)."""

from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

import altair as alt
import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain.study import Source, Study
from hastcw.explain.style import BLUE, FAINT, GREY, MUTED, TIP, WIDTH, Chart, chart_of, expression, finished, in_pixels
from hastcw.graph.relations import TOP
from hastcw.metrics.scores import TOLERATED_SHORTFALL

MOST_ROWS = 120
BAR_ROW = 20
LETTER = 6
"""Pixels, on average."""
_SCORE_ROW = 17
_TITLES = {"accuracy": "accuracy", "axis_auc": "axis AUC", "cpcc": "CPCC", "brother_cousin": "sibling < cousin"}
_HEADINGS = "Accu-|racy", "Axis|AUC", "|CPCC", "Sib. <|cousin"
_RIVALS = 2
_INDENT, _WIDEST_INDENT = 12, 72


def score_tree(run: Source) -> Chart:
    """The ontology with each concept's scores. The weak ones are orange."""
    study = Study.of(run)
    concepts = study.featured(MOST_ROWS)
    rows = outline_rows(study, concepts, _SCORE_ROW)
    scores = {study.position[row.id]: row for row in study.scores.concepts}
    cells = [
        {
            "y": row["y"],
            "column": column,
            "text": f"{value:z.2f}".replace("-", "−"),
            "shortfall": round(scores[concept].shortfalls[key], 3),
            "tip": f"{row['tip']}: {title} {value:.2f}",
        }
        for concept, row in zip(concepts, rows, strict=True)
        for column, (key, title) in enumerate(_TITLES.items())
        if (value := getattr(scores[concept], key)) is not None
    ]
    cell = "(width < 420 ? 34 : 48)"
    room = f"(width - {len(_TITLES)} * {cell})"
    middle = {"x": f"{room} + (datum.column + 0.5) * {cell}"}
    placed = chart_of(cells).transform_calculate(**middle).encode(**in_pixels(x="x", y="y"), tooltip=TIP)
    fill = alt.Scale(
        type="threshold", domain=[TOLERATED_SHORTFALL + 1e-4, 0.5], range=["#e3eff7", "#fbe0b0", "#f0a23a"]
    )
    headings = chart_of({"column": column, "y": -16, "text": text} for column, text in enumerate(_HEADINGS))
    chart = alt.layer(
        stripes(rows, _SCORE_ROW, "width"),
        outline(rows, f"({room} - 3)"),
        placed.mark_rect(width=expression(f"{cell} - 2"), height=_SCORE_ROW - 2, cornerRadius=2).encode(
            alt.Fill("shortfall:Q", scale=fill, legend=None)
        ),
        placed.mark_text().encode(text="text:N"),
        headings.transform_calculate(**middle)
        .mark_text(fontSize=10, baseline="bottom", color=MUTED, lineBreak="|", lineHeight=11)
        .encode(**in_pixels(x="x", y="y"), text="text:N"),
    )
    note = f"{len(concepts)} of {len(scores):,} concepts: the weakest, and those nearest the top."
    chart, sampled = chart.properties(width=WIDTH, height=len(rows) * _SCORE_ROW), len(concepts) < len(scores)
    return finished(study, chart, "Each concept's scores", note if sampled else "", study.parents_note)


def activation_tree(run: Source, photo: Any) -> Chart:
    """One input's activations on the tree, from 0 to 1. It is any input of `predict`, or a row of `run.latents`."""
    study = Study.of(run)
    if isinstance(photo, Integral):
        row = study.find_row(photo)
        predicted, true = map(study.labels_of, (study.predicted[row], study.labels[row]))
        bars = activation_bars(study, study.z[row], predicted, true)
    else:
        from hastcw.explain.attribution import attribute, one_input

        seen = attribute(study, one_input(study, photo))
        bars = activation_bars(study, seen.z, seen.predicted)
    return finished(study, bars, "Activations on the tree", study.axes_note, study.parents_note)


def activation_bars(
    study: Study, z: np.ndarray, predicted: Sequence[int], true: Sequence[int] = (), width: str = "width"
) -> Chart:
    """The concepts over the predicted and true labels, with the most active ones beside them and elsewhere."""
    if not study.column:
        raise HastcwError(f"This run has no concept axis, since one concept covers every {study.noun}.")
    activation = dict(zip(study.column, study.scaled(z).tolist(), strict=True))

    def strongest(concepts: list[int]) -> list[int]:
        return sorted(activation.keys() & concepts, key=activation.__getitem__, reverse=True)[: 1 + _RIVALS]

    path = study.over(predicted)
    rivals = [rival for parent in [TOP, *path] for rival in strongest(study.children(parent))]
    concepts = study.with_ancestors([*path, *true, *rivals, *strongest([*activation])])
    rows = outline_rows(study, concepts, BAR_ROW, bold=path)
    bars = [
        {"y": row["y"], "value": round(activation[concept], 3), "bold": row["bold"]}
        for concept, row in zip(concepts, rows, strict=True)
        if concept in activation
    ]
    room = name_room(widest(rows), width)
    placed = chart_of(bars).transform_calculate(
        x=room, full=f"{width} - 32", end=f"{room} + datum.value * ({width} - 32 - {room})", right=width
    )
    colour = expression(f"datum.bold ? '{BLUE}' : '{GREY}'")
    return alt.layer(
        outline(rows, f"({room} - 4)"),
        placed.mark_rect(height=10, color=FAINT).encode(**in_pixels(x="x", x2="full", y="y")),
        placed.mark_rect(height=10, color=colour).encode(**in_pixels(x="x", x2="end", y="y")),
        placed.mark_text(align="right").encode(alt.Text("value:Q", format=".2f"), **in_pixels(x="right", y="y")),
    ).properties(width=WIDTH, height=len(rows) * BAR_ROW)


def outline_rows(
    study: Study, concepts: list[int], height: int, bold: Collection[int] | None = None
) -> list[dict[str, Any]]:
    """Places in pixels for concepts that come depth-first and with their ancestors. By default, parents are bold."""
    depths, parents = [len(study.lines[c]) for c in concepts], study.tree.relations.parent[concepts].tolist()
    indent = min(_INDENT, _WIDEST_INDENT / max(depths))
    ys = {concept: (row + 0.5) * height for row, concept in enumerate(concepts)}
    bold = set(parents) if bold is None else bold
    return [
        {
            "tip": study.names[concept],
            "bold": concept in bold,
            "x": (depth - 1) * indent,
            "y": ys[concept],
            "stem_x": (depth - 2) * indent + 3,
            "stem_y": ys[parent] + 6 if parent in ys else None,
        }
        for concept, depth, parent in zip(concepts, depths, parents, strict=True)
    ]


def outline(rows: list[dict[str, Any]], room: str) -> Chart:
    """The names and the lines between them. `room` is an expression for the pixels that they may take."""
    twigs = chart_of(rows).transform_filter("isValid(datum.stem_y)").transform_calculate(tip_x="datum.x - 3")
    names = chart_of(rows).mark_text(
        align="left",
        baseline="middle",
        limit=expression(f"{room} - datum.x"),
        fontWeight=expression("datum.bold ? 'bold' : 'normal'"),
    )
    return alt.layer(
        twigs.mark_rule(color=GREY).encode(**in_pixels(x="stem_x", y="stem_y", y2="y")),
        twigs.mark_rule(color=GREY).encode(**in_pixels(x="stem_x", x2="tip_x", y="y")),
        names.encode(**in_pixels(x="x", y="y"), text="tip:N", tooltip=TIP),
    )


def stripes(rows: list[dict[str, Any]], height: int, width: str) -> Chart:
    """A tint behind every other row, which leads the eye from a name to its numbers."""
    bands = chart_of({"y": row["y"]} for row in rows[::2]).transform_calculate(x="0", x2=width)
    return bands.mark_rect(color="#f6f7f9", height=height).encode(**in_pixels(x="x", x2="x2", y="y"))


def widest(rows: list[dict[str, Any]]) -> int:
    """The pixels that an outline's names need."""
    return round(max(row["x"] + LETTER * len(row["tip"]) for row in rows))


def name_room(needed: int | str, width: str = "width") -> str:
    """An expression for the pixels that names get: about what they need, if the width allows."""
    return f"min(0.64 * {width}, max({needed} + 16, 130))"
