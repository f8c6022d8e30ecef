"""A tree drawn as an indented outline, a row for each concept, which stays readable at any width."""

from collections.abc import Collection
from typing import Any

import altair as alt

from hastcw.explain.study import Study
from hastcw.explain.style import GREY, TIP, Chart, chart_of, expression, in_pixels

_INDENT, _WIDEST_INDENT, _LETTER = 12, 72, 6


def outline_rows(
    study: Study, concepts: list[int], height: int, bold: Collection[int] | None = None
) -> list[dict[str, Any]]:
    """Places in pixels for concepts that come depth-first and with their ancestors. By default, parents are bold."""
    depths, parents = study.relations.depth[concepts].tolist(), study.relations.parent[concepts].tolist()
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


def outline(rows: list[dict[str, Any]], room: str, width: str = "width") -> Chart:
    """The names and the lines between them. `room` is an expression for the pixels that they may take."""
    twigs = chart_of(rows).transform_filter("isValid(datum.stem_y)").transform_calculate(tip_x="datum.x - 3")
    names = chart_of(rows).mark_text(
        align="left",
        baseline="middle",
        limit=expression(f"{room} - datum.x"),
        fontSize=expression(f"{width} < 420 ? 10 : 11"),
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


def name_room(rows: list[dict[str, Any]], width: str = "width") -> str:
    """An expression for the pixels that the rows' names get: about what the longest needs, if the width allows."""
    longest = max(row.get("x", 0) + _LETTER * len(row["tip"]) for row in rows)
    return f"min(0.64 * {width}, {max(longest + 16, 130):.0f})"
