"""What the report's template shows: each run's words, charts and photos."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain import verdict
from hastcw.explain.curves import training_curves
from hastcw.explain.distances import tree_distances
from hastcw.explain.explanation import contribution_bars, contribution_heading, heat_maps, overlay
from hastcw.explain.galleries import strongest, varied_mistakes
from hastcw.explain.matrices import axis_correlations, confusions
from hastcw.explain.photos import LARGE, TILE, Album, data_uri
from hastcw.explain.scatter import concept_plane, latent_map, two_brothers
from hastcw.explain.study import Study, legible
from hastcw.explain.style import Chart, finished
from hastcw.explain.tanglegram import implied_tree
from hastcw.explain.trees import row_activations, score_tree

EXAMPLES = 6
MOST_GALLERY_ROWS = 200
FIGURES: dict[str, Callable[[Study], Chart]] = {
    "confusions": confusions,
    "curves": training_curves,
    "map": latent_map,
    "plane": concept_plane,
    "distances": tree_distances,
    "correlations": axis_correlations,
    "scores": score_tree,
    "implied": implied_tree,
}


class Drawn(NamedTuple):
    chart: int | None
    """Its place among the page's charts. None if the run cannot support it, and then the notes say why."""
    notes: list[str]


class Photo(NamedTuple):
    number: int | None
    """In the album. None for a row of an array, which is shown by its id."""
    file: str
    true: str
    predicted: str
    intruder: bool = False


@dataclass
class Example:
    """One test sample, explained. Where a photo's file is missing, only the activations are known."""

    photo: Photo
    activations: Drawn
    heading: str = "What each concept adds to the decision"
    contributions: Drawn | None = None
    overlays: list[tuple[str, str]] = field(default_factory=list)
    """Each heat map's concept and URI."""


class Sections:
    """One run's part of the page. Its charts and photos are added to those that the page holds."""

    def __init__(self, study: Study, album: Album, charts: list[dict[str, Any]]) -> None:
        self.study, self._album, self._charts = study, album, charts
        self.name, self.scores, self.record = study.name, study.scores, study.run.record
        self.good = verdict.is_it_good(self.scores, study.noun, several_labels=study.several_labels)
        self.respects = verdict.does_it_respect(self.scores, study.noun)
        self.weak = self.scores.weakest_concepts(len(study.tree))
        self.figures = {name: self._drawn(partial(draw, study)) for name, draw in FIGURES.items()}
        self.pair = [study.tree.ids[concept] for concept in two_brothers(study)] if len(study.axes) > 1 else []
        self.wrong = int((study.labels != study.predicted).sum())
        self.mistakes = [_photo(study, row, album, TILE) for row in varied_mistakes(study)]
        self.examples = [self._example(row) for row in _spread_over_tree(study)] if study.column else []

    def _drawn(self, draw: Callable[[], Chart]) -> Drawn:
        try:
            spec = draw().to_dict(validate=False)
        except HastcwError as reason:
            return Drawn(None, [str(reason)])
        # The page has its own headings, and its text wraps where a chart's would not.
        notes = spec.pop("title")["subtitle"]
        self._charts.append(spec)
        return Drawn(len(self._charts) - 1, notes)

    def _example(self, row: int) -> Example:
        from hastcw.explain.attribution import attribute

        study = self.study
        activations = partial(row_activations, study, row)
        example = Example(_photo(study, row, self._album, LARGE), self._drawn(lambda: finished(activations(), "")))
        try:
            seen = attribute(study, study.file(row) if study.has_photos else row)
        except HastcwError as reason:
            example.contributions = Drawn(None, [f"The model could not be run on it. {legible(str(reason))}"])
        else:
            example.contributions = self._drawn(lambda: finished(contribution_bars(study, seen), ""))
            example.heading = contribution_heading(study, seen)
            heat = heat_maps(study, seen).items()
            example.overlays = [(study.names[concept], data_uri(overlay(values), "png")) for concept, values in heat]
        return example


class Gallery:
    """The top photos on each axis: a row for each concept, with a strip for each run and layer."""

    def __init__(self, studies: list[Study], album: Album) -> None:
        names: dict[str, tuple[str, list[str]]] = {}
        for study in studies:
            fits = len(study.tree) <= MOST_GALLERY_ROWS
            featured = study.featured(MOST_GALLERY_ROWS if fits else MOST_GALLERY_ROWS // len(studies))
            for concept in sorted(study.column.keys() & featured):
                line = [study.tree.ids[above] for above in study.over([concept])]
                names.setdefault(line[-1], (study.names[concept], line))
        self.rows = [
            {"name": name, "lineage": line, "runs": [_strips(study, id_, album) for study in studies]}
            for id_, (name, line) in names.items()
        ]
        self.ids = set(names)
        self.concepts = len({study.tree.ids[axis] for study in studies for axis in study.column if study.counts[axis]})


def concept_choices(studies: list[Study]) -> list[dict[str, Any]]:
    """The concepts of all the runs, depth-first, for the page's menus."""
    choices: dict[str, dict[str, Any]] = {}
    for study in studies:
        for concept in study.depth_first(range(len(study.tree))):
            id_, depth = study.tree.ids[concept], len(study.lines[concept])
            choice = choices.setdefault(id_, {"id": id_, "name": study.names[concept], "depth": depth, "axis": False})
            choice["axis"] |= concept in study.column
    return list(choices.values())


def photo_number(study: Study, row: int, album: Album, side: int) -> int | None:
    return album.add(study.file(row), side, study.preprocessing) if study.has_photos else None


def _strips(study: Study, id_: str, album: Album) -> dict[str, list[Photo]]:
    """By layer. It is empty if the run lacks the concept."""
    if id_ not in study.position:
        return {}
    return {
        legible(layer): [
            _photo(study, row, album, TILE)._replace(intruder=intruder)
            for row, intruder in strongest(study, study.position[id_], activations)
        ]
        for layer, activations in study.run.activations.items()
    }


def _photo(study: Study, row: int, album: Album, side: int) -> Photo:
    names = study.names[study.labels[row]], study.names[study.predicted[row]]
    return Photo(photo_number(study, row, album, side), study.caption(row), *names)


def _spread_over_tree(study: Study) -> list[int]:
    """Rows at even steps through the tree. The model has no say, so runs that share test samples share these."""
    ranks = {label: sorted(study.rank[study.labels_of(label)]) for label in np.unique(study.labels)}
    in_order = sorted(range(len(study.labels)), key=lambda row: ranks[study.labels[row]])
    return [int(part[len(part) // 2]) for part in np.array_split(in_order, min(EXAMPLES, len(in_order)))]
