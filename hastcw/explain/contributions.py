"""What each concept adds to one decision, as bars."""

from __future__ import annotations

from typing import TYPE_CHECKING

import altair as alt
import numpy as np

from hastcw.explain.outline import name_room
from hastcw.explain.study import Study
from hastcw.explain.style import BLUE, GREY, MUTED, ORANGE, TIP, WIDTH, Chart, chart_of, expression, in_pixels
from hastcw.explain.trees import BAR_ROW

if TYPE_CHECKING:
    from hastcw.explain.attribution import Attribution

_NAMED = 6


def contribution_bars(study: Study, seen: Attribution, width: str = "width") -> Chart:
    """The largest contributions, then the rest of the lead in grey, so that the bars add up to it."""
    named, unnamed = np.split(seen.shares, [len(study.axes)])
    order = np.argsort(-np.abs(named), kind="stable")
    largest, smaller = sorted(order[:_NAMED], key=lambda column: -named[column]), order[_NAMED:]
    # An axis can speak for a class by being lower than usual.
    states = np.where(seen.z < study.z.mean(0), " (off)", "")
    bars = [
        (f"{study.names[study.axes[at]]}{states[at]}", named[at], BLUE if named[at] > 0 else ORANGE) for at in largest
    ]
    if len(smaller):
        bars.append((f"Other concepts ({len(smaller):,})", named[smaller].sum(), GREY))
    if len(unnamed):
        bars.append((f"Axes with no concept ({len(unnamed):,})", unnamed.sum(), GREY))
    rest = "The classifier's bias" if seen.exact else "Biases and other routes"
    bars.append((rest, seen.lead - seen.shares.sum(), GREY))

    values = [0.0, *(float(value) for _, value, _ in bars)]
    lowest, extent = min(values), max(values) - min(values) or 1
    rows = [
        {
            "tip": name,
            "value": round(float(value), 3),
            "zero": -lowest / extent,
            "end": (float(value) - lowest) / extent,
            "colour": colour,
            "y": (row + 0.5) * BAR_ROW,
        }
        for row, (name, value, colour) in enumerate(bars)
    ]
    room = name_room(rows, width)
    pixels = {f"{key}_x": f"{room} + datum.{key} * ({width} - 38 - {room})" for key in ("zero", "end")}
    base = chart_of(rows).transform_calculate(left="0", right=width, **pixels)
    names = base.mark_text(
        align="left", limit=expression(f"{room} - 4"), fontSize=expression(f"{width} < 420 ? 10 : 11")
    )
    return alt.layer(
        names.encode(TIP, **in_pixels(x="left", y="y"), text="tip:N"),
        base.mark_rect(height=10).encode(alt.Color("colour:N", scale=None), **in_pixels(x="zero_x", x2="end_x", y="y")),
        base.mark_rule(color=MUTED, strokeWidth=0.3).encode(**in_pixels(x="zero_x")),
        base.mark_text(align="right").encode(alt.Text("value:Q", format="+.2f"), **in_pixels(x="right", y="y")),
    ).properties(width=WIDTH, height=len(rows) * BAR_ROW)
