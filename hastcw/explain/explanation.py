"""Why the model gave one photo its class."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import altair as alt
import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain.contributions import contribution_bars
from hastcw.explain.heat import heat_maps, heat_pictures
from hastcw.explain.study import Source, Study, legible
from hastcw.explain.style import Chart, finished
from hastcw.explain.trees import activation_bars
from hastcw.outputs import replacing
from hastcw.terminal import track

_PANEL = 420


class Explanation:
    """One photo's activations, each concept's share of the decision, and heat maps. Concepts are given by id."""

    def __init__(self, study: Study, photo: Path, concepts: list[int] | None = None) -> None:
        from hastcw.explain.attribution import attribute

        seen = attribute(study, photo, concepts)
        self._study, self._seen = study, seen
        ids, axes = study.tree.ids, [study.tree.ids[concept] for concept in study.column]
        self.photo, self.predicted, self.probability = photo, ids[seen.predicted], seen.probability
        self.activations: dict[str, float] = dict(zip(axes, study.scaled(seen.z).tolist(), strict=True))
        """From 0 to 1: the axis's lowest and highest value on the test split."""
        self.lead = seen.lead
        """The predicted class's logit, less the mean logit."""
        self.contributions: dict[str, float] = dict(zip(axes, seen.shares[: len(axes)].tolist(), strict=True))
        """What each concept's axis adds to the lead."""
        self.exact = seen.exact
        """The contributions are exact in a head. Inside a network they are first-order: activation × gradient."""
        self.heat: dict[str, np.ndarray] = {ids[concept]: heat for concept, heat in heat_maps(study, seen).items()}
        """(h, w) maps of the photo's centre crop, from 0 to 1."""

    def __repr__(self) -> str:
        return f"<Explanation of {self.photo}: {self._study.names[self._seen.predicted]} {self.probability:.2f}>"

    def _repr_mimebundle_(self, **_: Any) -> Any:
        return self.figure()._repr_mimebundle_()

    def figure(self) -> Chart:
        """The photo with its heat maps, the activation tree and the contributions, as one chart."""
        study, seen, width = self._study, self._seen, str(_PANEL)
        how = "exact" if self.exact else "first-order estimate"
        panels = {
            "Activations, from 0 to 1": activation_bars(study, seen.z, seen.predicted, width=width),
            f"What each concept adds to the decision ({how})": contribution_bars(study, seen, width),
        }
        bars = [chart.properties(width=_PANEL, title=alt.Title(title, fontSize=12)) for title, chart in panels.items()]
        pictures = heat_pictures(study, self.photo, seen)
        pictures.title = alt.Title("Where each concept is seen: the brighter, the more", fontSize=12)
        chart = alt.vconcat(pictures, alt.hconcat(*bars, spacing=24), spacing=24)
        title = f"{study.names[seen.predicted]}, with probability {self.probability:.2f}"
        return finished(chart, title, legible(self.photo.name), study.axes_note)

    def save(self, path: str | Path) -> None:
        """Write the figure as SVG, PNG or PDF, whole or not at all."""
        path = Path(path)
        if (kind := path.suffix.lower()[1:]) not in ("svg", "png", "pdf"):
            raise HastcwError(f"{path} must end in .svg, .png or .pdf.")
        if path.resolve() == self.photo.resolve():
            raise HastcwError(f"{path} is the photo itself. Choose another name.")
        with replacing(path) as scratch:
            self.figure().save(scratch, format=kind, scale_factor=2 if kind == "png" else 1)


def one_photo(run: Source, photo: str | Path, concepts: Iterable[str] | None = None) -> Explanation:
    """Explain the likeliest class of an image file. Heat maps are of `concepts`, or else of the path to that class."""
    study = Study.of(run)
    return Explanation(study, Path(photo), None if concepts is None else study.find_axes(concepts))


def save_explanations(run: Source, photos: list[Path], folder: Path, concepts: Iterable[str] | None = None) -> None:
    """Write `NAME.explained.png` for each photo. Photos of the same name are numbered."""
    study, taken = Study.of(run), set()
    for photo in track(photos, "Explaining"):
        name, number = photo.stem, 1
        while name.casefold() in taken:
            number += 1
            name = f"{photo.stem}-{number}"
        taken.add(name.casefold())
        one_photo(study, photo, concepts).save(folder / f"{name}.explained.png")
