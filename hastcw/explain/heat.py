"""Heat maps of where in a photo a concept is seen."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
from PIL import Image

from hastcw.explain.photos import LARGE, data_uri, square
from hastcw.explain.study import Study
from hastcw.explain.style import Chart, chart_of, in_pixels

if TYPE_CHECKING:
    from hastcw.explain.attribution import Attribution

_ACROSS, _SIDE, _GAP = 4, 204, 16
# Red, green, blue and opacity, from cold to hot. Lightness rises all the way, so no hue is needed to read it.
_RAMP = np.array([[10, 8, 40, 190], [110, 30, 125, 155], [235, 90, 45, 150], [253, 235, 70, 165]])


def heat_maps(study: Study, seen: Attribution) -> dict[int, np.ndarray]:
    """By concept, from 0 to 1. The scale reaches the axis's highest test value, so an absent concept stays cold."""
    return {
        concept: np.maximum(values, 0) / max(values.max(), study.z[:, study.column[concept]].max(), 1e-12)
        for concept, values in seen.maps.items()
    }


def overlay(heat: np.ndarray) -> Image.Image:
    """A translucent picture to stretch over the photo in grey, since its own colours would pass for heat."""
    bands = [np.interp(heat, np.linspace(0, 1, len(_RAMP)), band) for band in _RAMP.T]
    return Image.fromarray(np.dstack(bands).astype(np.uint8))


def heat_pictures(study: Study, photo: Path, seen: Attribution) -> Chart:
    """The photo, then the same under each heat map."""
    size = LARGE, LARGE
    plain = square(photo, LARGE).resize(size).convert("RGBA")
    grey = plain.convert("L").convert("RGBA")
    pictures = [("What the model saw", plain)] + [
        (study.names[concept], Image.alpha_composite(grey, overlay(heat).resize(size)))
        for concept, heat in heat_maps(study, seen).items()
    ]
    across, down = _SIDE + _GAP, _SIDE + 2 * _GAP
    base = chart_of(
        {"x": at % _ACROSS * across, "y": at // _ACROSS * down, "text": text, "uri": data_uri(picture.convert("RGB"))}
        for at, (text, picture) in enumerate(pictures)
    ).encode(**in_pixels(x="x", y="y"))
    corner: dict[str, Any] = {"align": "left", "baseline": "top"}
    return alt.layer(
        base.mark_image(width=_SIDE, height=_SIDE, aria=False, **corner).encode(url="uri:N"),
        base.mark_text(dy=_SIDE + 6, limit=_SIDE, **corner).encode(text="text:N"),
    ).properties(width=_ACROSS * across - _GAP, height=-(-len(pictures) // _ACROSS) * down - _GAP)
