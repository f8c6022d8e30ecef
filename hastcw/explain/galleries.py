"""Figures made of photos: the top ones on each axis (the paper's Fig. 5), and the worst mistakes.

A text, or else a row's id, stands in a photo's place.
"""

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import altair as alt
import numpy as np

from hastcw.errors import HastcwError, listing
from hastcw.explain.photos import LARGE, data_uri, square
from hastcw.explain.study import Source, Study
from hastcw.explain.style import FAINT, INK, VERMILION, Chart, chart_of, expression, finished, in_pixels

TOP_PHOTOS = 5
MISTAKES = 12
_CONCEPTS = 6
_SIDE, _GAP, _LINE = 120, 8, 14


class Ranked(NamedTuple):
    row: int
    intruder: bool
    """Whether the sample is from outside the concept."""


def strongest(study: Study, concept: int, activations: np.ndarray) -> list[Ranked]:
    """The samples that are highest on the concept's axis in one layer, or none if it has no axis there."""
    axes, id_ = study.run.tree.axes[: activations.shape[1]], study.tree.ids[concept]
    if id_ not in axes:
        return []
    rows = np.argsort(-activations[:, axes.index(id_)], kind="stable")[:TOP_PHOTOS].tolist()
    return [Ranked(row, concept not in study.tree.membership.concepts_of(study.labels[row])) for row in rows]


def mistakes(study: Study) -> list[int]:
    """The samples with a wrong class, worst first: by severity, path length, then how low the true class ranked."""
    wrong, ranked = np.flatnonzero(study.labels != study.predicted), study.run.latents.ranked
    ranked = np.empty((len(study.labels), 0), str) if ranked is None else ranked
    ranked_above = (ranked[wrong] != study.run.latents.labels[wrong, None]).cumprod(1).sum(1)
    pair, membership = (study.labels[wrong], study.predicted[wrong]), study.tree.membership
    return wrong[np.lexsort([-ranked_above, -membership.distance(*pair), -membership.severity(*pair)])].tolist()


def one_a_class(study: Study, rows: list[int]) -> list[int]:
    """The first few of these samples, at most one of each class, so that one class cannot fill a gallery."""
    first: dict[int, int] = {}
    for row in rows:
        first.setdefault(study.labels[row], row)
    return list(first.values())[:MISTAKES]


def top_photos(
    run: Source, concepts: Iterable[str] | None = None, *, layer: str | None = None, images: str | Path | None = None
) -> Chart:
    """The five held-out photos that are highest on each concept's axis. Intruders from outside it are framed.

    Args:
        run: A run, or its folder.
        concepts: By default, the six nearest the top.
        layer: One of the run's concept layers. By default, the deepest.
        images: The folder that the run was trained on, if it has moved.
    """
    study = Study.of(run, images)
    layers = study.run.activations
    if layer is not None and layer not in layers:
        raise HastcwError(f"{study.name} has no concept layer {layer!r}. It has {listing(layers)}.")
    layer = layer or [*layers][-1]
    chosen = study.axes[:_CONCEPTS].tolist() if concepts is None else study.find_axes(concepts)
    tiles = [
        _tile(study, row, line, place, _wrapped(f"× {study.names[study.labels[row]]}") if intruder else [])
        | {"framed": intruder, "heading": study.names[concept] if place == 0 else ""}
        for line, concept in enumerate(chosen)
        for place, (row, intruder) in enumerate(strongest(study, concept, layers[layer]))
    ]
    if not tiles:
        raise HastcwError(f"There is no concept with an axis in the layer {layer} to show.")
    return finished(study, sheet(tiles), f"The top {study.noun}s on each axis", f"Layer: {layer}", study.axes_note)


def worst_mistakes(run: Source, *, images: str | Path | None = None) -> Chart:
    """The held-out photos whose predicted class is farthest from the true one, at most one of each class."""
    study = Study.of(run, images)
    if not (rows := one_a_class(study, mistakes(study))):
        raise HastcwError(f"The model made no mistake on the held-out {study.noun}s.")
    tiles = []
    for place, row in enumerate(rows):
        label, answer = study.names[study.labels[row]], study.names[study.predicted[row]]
        tiles.append(_tile(study, row, *divmod(place, 4), _wrapped(label) + _wrapped(f"{study.given_as} {answer}", 3)))
    return finished(study, sheet(tiles), "The worst mistakes")


def sheet(tiles: list[dict[str, Any]]) -> Chart:
    """A grid that lays itself out, so that the report can fill it with any of its galleries.

    A tile has a `line` and a `place` in it, the `lines` of its caption, and a `uri` or else the lines of an `id`.
    It may be `framed`, and have a `heading` above it.
    """
    base = (
        chart_of(tiles)
        .transform_calculate(count="length(datum.lines)", room=f"datum.heading ? {_LINE + _GAP} : 0")
        .transform_joinaggregate(below="max(count)", above="max(room)")
        .transform_calculate(
            x=f"datum.place * {_SIDE + _GAP}",
            y=f"datum.above + datum.line * (datum.above + {_SIDE + 2 * _GAP} + datum.below * {_LINE})",
            x2=f"datum.x + {_SIDE}",
            y2=f"datum.y + {_SIDE}",
        )
    )
    box, corner = in_pixels(x="x", y="y", x2="x2", y2="y2"), in_pixels(x="x", y="y")
    colour = expression(f"datum.framed ? '{VERMILION}' : '{INK}'")
    caption: dict[str, Any] = {"align": "left", "baseline": "top", "dy": 5, "lineHeight": _LINE, "color": colour}
    ids, headings = base.transform_filter("!datum.uri"), base.transform_filter("datum.heading")
    return alt.layer(
        base.transform_filter("datum.uri").mark_image(aspect=False, aria=False).encode(**box, url="uri:N"),
        ids.mark_rect(color=FAINT).encode(**box),
        ids.mark_text(text=expression("datum.id"), dx=6, limit=_SIDE - 8, **caption).encode(**corner),
        base.transform_filter("datum.framed").mark_rect(filled=False, stroke=VERMILION, strokeWidth=4).encode(**box),
        base.mark_text(text=expression("datum.lines"), limit=_SIDE, **caption).encode(**in_pixels(x="x", y="y2")),
        headings.mark_text(align="left", dy=-10, fontSize=12, fontWeight="bold").encode(**corner, text="heading:N"),
    ).properties(width=_SIDE, height=_SIDE)  # which grows around its marks


def _wrapped(text: str, most: int = 2) -> list[str]:
    return textwrap.wrap(text, 21, max_lines=most, placeholder="…")


def _tile(study: Study, row: int, line: int, place: int, lines: list[str]) -> dict[str, Any]:
    tile = {"line": line, "place": place, "lines": lines}
    if not study.has_photos:
        return tile | {"id": _wrapped(study.caption(row), 7)}
    try:
        return tile | {"uri": data_uri(square(study.file(row), LARGE, study.preprocessing))}
    except HastcwError as fault:
        raise HastcwError(f"{fault}\nIf the photos have moved, give their folder as `images=`.") from None
