"""Why the model gave one input its answer: what each concept adds to the decision, and where it is seen."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
from PIL import Image, ImageOps

from hastcw.data.columns import ColumnSpecs
from hastcw.data.decoding import Picture
from hastcw.errors import HastcwError
from hastcw.explain.photos import LARGE, data_uri, square
from hastcw.explain.study import Source, Study, legible
from hastcw.explain.style import BLUE, GREY, MUTED, ORANGE, TIP, WIDTH, Chart, chart_of, expression, finished, in_pixels
from hastcw.explain.trees import BAR_ROW, LETTER, activation_bars, name_room
from hastcw.graph.tree import JOINER
from hastcw.outputs import output_file, replacing
from hastcw.terminal import track

if TYPE_CHECKING:
    from hastcw.explain.attribution import Attribution, Input

_RENDERER_GIB = 80
"""The address space in which pictures can be drawn. Their JavaScript engine reserves 64 GiB, and uses little of it."""
_PANEL, _OVERLAY = 420, 96
_NAMED, _MISSES = 6, 3
_LONGEST_NAME, _LONGEST_LINE = 50, 140
_ACROSS, _SIDE, _GAP = 4, 204, 16
# Red, green, blue and opacity, from cold to hot. Lightness rises all the way, so no hue is needed to read it.
_RAMP = np.array([[10, 8, 40, 190], [110, 30, 125, 155], [235, 90, 45, 150], [253, 235, 70, 165]])

Bar = tuple[str, float, str]
"""Its name, value and colour."""


class Explanation:
    """One input's activations, each concept's share of the decision, and heat maps. Concepts are given by id."""

    def __init__(self, study: Study, photo: Input, concepts: list[int] | None = None, name: str = "") -> None:
        from hastcw.explain.attribution import attribute

        seen = attribute(study, photo, concepts)
        self._study, self._seen = study, seen
        ids, axes = study.tree.ids, [study.tree.ids[concept] for concept in study.column]
        self._name = legible(photo.name if isinstance(photo, Path) else _shortened(name))
        self.photo, self.probability = photo, seen.probability
        self.predicted = JOINER.join(ids[label] for label in seen.predicted)
        self.activations: dict[str, float] = dict(zip(axes, study.scaled(seen.z).tolist(), strict=True))
        """From 0 to 1: the axis's lowest and highest value among the held-out samples."""
        self.evidence: dict[str, float] | None = None
        """The terms of the logits, as `predict` gives them. None where a free classifier decides."""
        if seen.evidence is not None:
            self.evidence = dict.fromkeys(ids, 0.0) | dict(zip(axes, seen.evidence.tolist(), strict=True))
        self.runner_up = None if seen.runner_up is None else ids[seen.runner_up]
        """The next likeliest class, where evidence decides between single labels."""
        self.lead = seen.lead
        """The answer's logit less the runner-up's, or else less the mean logit. With several labels, their sum."""
        self.contributions: dict[str, float] = dict(zip(axes, seen.shares[: len(axes)].tolist(), strict=True))
        """What each concept's axis adds to the lead."""
        self.exact = seen.exact
        """The contributions are exact in a head. Inside a network they are first-order: activation × gradient."""
        self.heat: dict[str, np.ndarray] = {ids[concept]: heat for concept, heat in heat_maps(study, seen).items()}
        """(h, w) maps of the photo as the model saw it, from 0 to 1."""

    def __repr__(self) -> str:
        answer = self._study.name_of(self._seen.predicted)
        return f"<Explanation of {self._name or f'a {self._study.noun}'}: {answer} {self.probability:.2f}>"

    def _repr_mimebundle_(self, **_: Any) -> Any:
        return self.figure()._repr_mimebundle_()

    def figure(self) -> Chart:
        """The photo with its heat maps, the activation tree and the contributions, as one chart."""
        study, seen, width = self._study, self._seen, str(_PANEL)
        panels = {
            "Activations, from 0 to 1": activation_bars(study, seen.z, seen.predicted, width=width),
            contribution_heading(study, seen): contribution_bars(contribution_terms(study, seen), width),
        }
        bars = [
            chart.properties(width=_PANEL, title=alt.Title(title, fontSize=12, limit=_PANEL))
            for title, chart in panels.items()
        ]
        chart: Chart = alt.hconcat(*bars, spacing=24)
        if isinstance(self.photo, Picture):
            pictures = _heat_pictures(study, self.photo, seen)
            pictures.title = alt.Title("Where each concept is seen: the brighter, the more", fontSize=12)
            chart = alt.vconcat(pictures, chart, spacing=24)
        title = f"{study.name_of(seen.predicted)}, with probability {self.probability:.2f}"
        return finished(study, chart, title, self._name, study.axes_note)

    def save(self, path: str | Path) -> None:
        """Write the figure as SVG, PNG or PDF, whole or not at all."""
        path = Path(path)
        if (kind := path.suffix.lower()[1:]) not in ("svg", "png", "pdf"):
            raise HastcwError(f"{path} must end in .svg, .png or .pdf.")
        if isinstance(self.photo, Path) and path.resolve() == self.photo.resolve():
            raise HastcwError(f"{path} is the photo itself. Choose another name.")
        _check_address_space()
        with replacing(path) as scratch:
            self.figure().save(scratch, format=kind, scale_factor=2 if kind == "png" else 1)


def one_photo(run: Source, photo: Any, concepts: Iterable[str] | None = None) -> Explanation:
    """Explain the likeliest answer for one input.

    Args:
        run: A run, or its folder.
        photo: An image file, a Pillow image, an array of pixels, or for a run on arrays a row of features. A number
            means that row of `run.latents`.
        concepts: Those to draw heat maps of. By default, the answer's most specific ones.
    """
    from hastcw.explain.attribution import one_input

    study = Study.of(run)
    given = one_input(study, photo)
    name = study.caption(given) if isinstance(given, int) else photo if isinstance(photo, str) else ""
    return Explanation(study, given, _mapped(study, concepts), name)


def save_explanations(
    run: Source,
    inputs: Any,
    folder: Path,
    concepts: Iterable[str] | None = None,
    *,
    columns: ColumnSpecs | None = None,
    skip_unreadable: bool = False,
    overwrite: bool = True,
) -> None:
    """Write `NAME.explained.png` for each input, by its file's name or its id. Those of the same name are numbered."""
    from hastcw.explain.attribution import seen_as

    study, taken = Study.of(run), dict[str, Path]()
    mapped = _mapped(study, concepts)
    samples = study.run.fitted.encoder.read(inputs, skip_unreadable, columns)
    for given, id_ in zip_longest(samples.each, samples.ids):
        # An id is any text, and must not lead out of the folder.
        name = stem = given.stem if isinstance(given, Path) else re.sub(r"[^\w-]+", "_", id_)[-_LONGEST_NAME:] or "_"
        number = 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken[name.casefold()] = output_file(folder / f"{name}.explained.png", [".png"], overwrite=overwrite)
    jobs = zip(seen_as(study, samples), samples.texts or samples.ids, taken.values(), strict=True)
    for given, name, path in track(list(jobs), "Explaining"):
        Explanation(study, given, mapped, name).save(path)


def _shortened(text: str) -> str:
    """To one line of a figure."""
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"


def _check_address_space() -> None:
    """Under `ulimit -v`, the renderer would abort the whole process."""
    if sys.platform != "linux":
        return
    import resource

    if 0 < (limit := resource.getrlimit(resource.RLIMIT_AS)[0] / 2**30) < _RENDERER_GIB:
        raise HastcwError(
            f"Pictures cannot be drawn under `ulimit -v` of {limit:.3g} GiB: the renderer reserves far more address "
            f"space than it uses.\nRaise the limit to {_RENDERER_GIB} GiB, or limit memory with `ulimit -d` instead. "
            "`hastcw report` works as it is."
        )


def _mapped(study: Study, concepts: Iterable[str] | None) -> list[int] | None:
    if concepts is not None and not study.has_photos:
        raise HastcwError(f"{study.name} was not trained on photos, so it has no heat maps. Name no concepts for them.")
    return None if concepts is None else study.find_axes(concepts)


def contribution_heading(study: Study, seen: Attribution) -> str:
    if seen.evidence is None:
        return f"What each concept adds to the decision ({'exact' if seen.exact else 'first-order estimate'})"
    if seen.runner_up is None:
        return "The evidence for each concept"
    return f"Why it beat {study.names[seen.runner_up]}: the evidence that they do not share"


def _evidence_terms(study: Study, seen: Attribution, evidence: np.ndarray) -> list[Bar]:
    """Of the concepts that only one of the answer and the runner-up has, or of the answer's and the nearest misses."""
    asserted = [study.column[concept] for concept in study.over(seen.predicted) if concept in study.column]
    names = [study.names[concept] for concept in study.axes]
    if seen.runner_up is None:
        misses = [at for at in np.argsort(-evidence, kind="stable") if at not in asserted][:_MISSES]
        return [
            *(signed(names[at], evidence[at]) for at in asserted),
            *((f"{names[at]} (left out)", evidence[at], GREY) for at in misses),
        ]
    other = [study.column[concept] for concept in study.over([seen.runner_up]) if concept in study.column]
    return [
        *(signed(names[at], evidence[at]) for at in asserted if at not in other),
        *(signed(f"not {names[at]}", -evidence[at]) for at in other if at not in asserted),
    ]


def _classifier_terms(study: Study, seen: Attribution) -> list[Bar]:
    """The largest contributions, then the rest of the lead in grey, so that the bars add up to it."""
    named, unnamed = np.split(seen.shares, [len(study.axes)])
    order = np.argsort(-np.abs(named), kind="stable")
    largest, smaller = sorted(order[:_NAMED], key=lambda column: -named[column]), order[_NAMED:]
    # An axis can speak for a class by being lower than usual.
    states = np.where(seen.z < study.usual, " (off)", "")
    bars = [signed(f"{study.names[study.axes[at]]}{states[at]}", named[at]) for at in largest]
    if len(smaller):
        bars.append((f"Other concepts ({len(smaller):,})", named[smaller].sum(), GREY))
    if len(unnamed):
        bars.append((f"Axes with no concept ({len(unnamed):,})", unnamed.sum(), GREY))
    rest = "The classifier's bias" if seen.exact else "Biases and other routes"
    return [*bars, (rest, seen.lead - seen.shares.sum(), GREY)]


def signed(name: str, value: float) -> Bar:
    return name, value, BLUE if value > 0 else ORANGE


def contribution_terms(study: Study, seen: Attribution) -> list[Bar]:
    bars = _classifier_terms(study, seen) if seen.evidence is None else _evidence_terms(study, seen, seen.evidence)
    return [(name, round(float(value), 3), colour) for name, value, colour in bars]


def contribution_bars(bars: list[Bar], width: str = "width") -> Chart:
    """The chart lays itself out, so that the report can fill it with any sample's bars."""
    room = name_room("datum.longest", width)

    def pixel(value: str) -> str:
        return f"{room} + ({value} - datum.lowest) / datum.extent * ({width} - 44 - {room})"

    base = (
        chart_of({"tip": name, "value": value, "colour": colour} for name, value, colour in bars)
        .transform_calculate(pixels=f"{LETTER} * length(datum.tip)")
        .transform_joinaggregate(least="min(value)", most="max(value)", longest="max(pixels)")
        .transform_window(place="row_number()")
        .transform_calculate(
            lowest="min(datum.least, 0)",
            extent="max(datum.most, 0) - datum.lowest || 1",
            y=f"(datum.place - 0.5) * {BAR_ROW}",
            left="0",
            right=width,
            zero_x=pixel("0"),
            end_x=pixel("datum.value"),
        )
    )
    names = base.mark_text(align="left", limit=expression(f"{room} - 4"))
    return alt.layer(
        names.encode(TIP, **in_pixels(x="left", y="y"), text="tip:N"),
        base.mark_rect(height=10).encode(alt.Color("colour:N", scale=None), **in_pixels(x="zero_x", x2="end_x", y="y")),
        base.mark_rule(color=MUTED, strokeWidth=0.3).encode(**in_pixels(x="zero_x")),
        base.mark_text(align="right").encode(alt.Text("value:Q", format="+.2f"), **in_pixels(x="right", y="y")),
    ).properties(width=WIDTH, height=len(bars) * BAR_ROW)


def heat_maps(study: Study, seen: Attribution) -> dict[int, np.ndarray]:
    """By concept, from 0 to 1. The scale reaches the axis's highest held-out value, so an absent concept stays cold."""
    return {
        concept: np.maximum(values, 0) / max(values.max(), study.z[:, study.column[concept]].max(), 1e-12)
        for concept, values in seen.maps.items()
    }


def overlay(heat: np.ndarray) -> Image.Image:
    """A translucent picture to stretch over the photo's `square` in grey, since its colours would pass for heat."""
    bands = [np.interp(heat, np.linspace(0, 1, len(_RAMP)), band) for band in _RAMP.T]
    picture = Image.fromarray(np.dstack(bands).astype(np.uint8))
    return picture if picture.width == picture.height else ImageOps.pad(picture, (_OVERLAY, _OVERLAY))


def _heat_pictures(study: Study, photo: Picture, seen: Attribution) -> Chart:
    """The photo, then the same under each heat map."""
    size = LARGE, LARGE
    plain = square(photo, LARGE, study.preprocessing).resize(size).convert("RGBA")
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
