"""The look that all charts share.

Names reach a chart only as values of its data or parameters, never as part of an expression or a scale's domain.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt

from hastcw.explain.study import Study

Chart = Any
"""Any of Altair's single, layered and concatenated charts."""

# Okabe and Ito's palette, whose colours stay apart under each common kind of colour blindness.
PALETTE = BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, BLACK = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#222222",
)
INK, MUTED, GREY, FAINT = "#1f2933", "#5b6672", "#b9c0c8", "#eceff2"
WIDTH = 520

_LABELS = {
    "labelColor": MUTED,
    "labelFontSize": 11,
    "titleColor": INK,
    "titleFontSize": 12,
    "titleFontWeight": "normal",
}
_CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "axis": _LABELS | {"domainColor": GREY, "tickColor": GREY, "gridColor": FAINT, "titlePadding": 8},
    "legend": _LABELS | {"orient": "bottom", "labelColor": INK, "labelFontSize": 12, "symbolOpacity": 1, "offset": 12},
    "text": {"color": INK, "fontSize": 11},
    "title": {"anchor": "start", "color": INK, "fontSize": 14, "subtitleColor": MUTED, "offset": 12},
}


def chart_of(rows: Iterable[Mapping[str, Any]]) -> Chart:
    return alt.Chart({"values": list(rows)})


def finished(study: Study, chart: Chart, title: str, *notes: str) -> Chart:
    """The chart with the shared look, under its run's name, a title, and notes such as what was sampled."""
    heading = alt.Title(f"{study.name}: {title}", subtitle=[note for note in notes if note])
    return chart.properties(title=heading).configure(**_CONFIG)


def constants(**values: Any) -> list[Any]:
    """Parameters, which expressions read by name and which the report's controls set."""
    return [alt.param(name=name, value=value) for name, value in values.items()]


def numbered_colours(field: str, colours: Sequence[str], names: str, columns: int = 2, **legend: Any) -> Any:
    """A colour for each number in the field. The expression `names` gives the legend's words."""
    key = alt.Legend(
        title=None, labelExpr=f"{names}[datum.value]", columns=columns, labelLimit=300 // columns, **legend
    )
    return alt.Color(f"{field}:N", scale=alt.Scale(domain=list(range(len(colours))), range=colours), legend=key)


def in_pixels(**fields: str) -> dict[str, Any]:
    """Encodings of x, y, x2 and y2 by fields that already hold pixels."""
    return {
        channel: {"field": field} | ({} if channel.endswith("2") else {"type": "quantitative", "scale": None})
        for channel, field in fields.items()
    }


def expression(text: str) -> Any:
    return alt.ExprRef(expr=text)


TIP = alt.Tooltip("tip:N")
