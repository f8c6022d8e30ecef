"""What the report's template shows: each run's words, charts and photos."""

import base64
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain import verdict
from hastcw.explain.answers import Answers
from hastcw.explain.curves import training_curves
from hastcw.explain.distances import tree_distances
from hastcw.explain.explanation import contribution_bars, contribution_heading, contribution_terms, heat_maps, overlay
from hastcw.explain.features import feature_bars, marker_rows
from hastcw.explain.findings import findings, spread_out
from hastcw.explain.galleries import Ranked, one_a_class, strongest
from hastcw.explain.matrices import axis_correlations, confusions
from hastcw.explain.photos import GLIMPSE, LARGE, TILE, Album, data_uri
from hastcw.explain.scatter import concept_plane, latent_map, two_siblings
from hastcw.explain.study import Study, legible
from hastcw.explain.style import Chart, finished
from hastcw.explain.support import concepts_by_support, questions
from hastcw.explain.tanglegram import implied_tree
from hastcw.explain.trees import activation_tree, score_tree

EXAMPLES = 6
MOST_GALLERY_ROWS = 200
_FOLDERS = re.compile(r"(?<![\w/.])(?:[A-Za-z]:)?[/\\]([^/\\\n]+[/\\])+")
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


@dataclass
class Example:
    """One held-out sample, explained. Where a photo's file is missing, only the activations are known."""

    row: int
    activations: Drawn
    heading: str = "What each concept adds to the decision"
    contributions: Drawn | None = None
    features: Drawn | None = None
    overlays: list[tuple[str, str]] = field(default_factory=list)
    """Each heat map's concept and URI."""


class Sections:
    """One run's part of the page. Its charts and photos are added to those that the page holds."""

    def __init__(self, study: Study, album: Album, charts: list[dict[str, Any]]) -> None:
        self.study, self._album, self._charts = study, album, charts
        _ = study.layout  # which is slow, so it starts first, and the figures that wait for it come last
        self.name, self.scores, self.record = study.name, study.scores, study.run.record
        self._photos: list[int | None] = [None] * len(study.ids)
        self.supported, self.follows = verdict.do_the_data_support(study), verdict.does_it_follow(study)
        self.good, self.questions = verdict.is_it_good(study), questions(study)
        self.with_support, self.without_support = concepts_by_support(self.scores)
        self.findings = [(finding, spread_out(finding.rows)) for finding in findings(study)]
        self.pair = [study.tree.ids[concept] for concept in two_siblings(study)] if len(study.axes) > 1 else []
        self.answers = Answers(study)
        self.orders, self.lack = self.answers.orders, without_folders(self.answers.lack)
        self.galleries = {name: one_a_class(study, rows) for name, rows in self.orders.items() if name != "all"}
        self._by_feature = feature_bars(study)
        rows = _spread_over_tree(study, [*self._by_feature] or range(len(study.ids)))
        self.examples = [self._example(row) for row in rows] if study.column else []
        self.markers = marker_rows(study, MOST_GALLERY_ROWS)
        self.figures = {name: self._drawn(partial(draw, study)) for name, draw in FIGURES.items()}

        self.show(study.dots.tolist(), GLIMPSE)
        self.show([example.row for example in self.examples], LARGE)
        for rows in self.galleries.values():
            self.show(rows, LARGE)
        for finding, rows in [*self.findings, *((question, question.rows) for question in self.questions)]:
            self.show(rows if finding.likeness is None else [*rows, finding.likeness], LARGE)

    def show(self, rows: list[int], side: int) -> None:
        """Have the page hold these samples' photos."""
        for row in rows if self.study.has_photos else ():
            self._photos[row] = self._album.add(self.study.file(row), side, self.study.preprocessing)

    def data(self) -> dict[str, Any]:
        """What the page's script needs to light a concept, to draw any plane, and to explain any sample."""
        study = self.study
        activations = np.rint(255 * study.scaled(study.z[study.dots])).astype(np.uint8)
        return {
            "name": self.name,
            "ids": study.tree.ids,
            "names": study.names,
            "depths": [len(line) for line in study.lines],
            "givenAs": study.given_as,
            "axes": study.axes.tolist(),
            "activations": base64.b64encode(activations.T.tobytes()).decode(),
            "caveat": self.lack.replace("`", "") or study.axes_note,
            "hasPhotos": study.has_photos,
            "samples": self.answers.columns() | {"photo": self._photos},
            "orders": self.orders,
        }

    def _drawn(self, draw: Callable[[], Chart]) -> Drawn:
        try:
            spec = draw().to_dict(validate=False)
        except HastcwError as reason:
            return Drawn(None, [str(reason)])
        self._charts.append(spec)
        return Drawn(len(self._charts) - 1, spec["title"]["subtitle"])

    def _example(self, row: int) -> Example:
        from hastcw.explain.attribution import attribute

        study = self.study
        example = Example(row, self._drawn(partial(activation_tree, study, row)))
        if shares := self._by_feature.get(row):
            example.features = self._drawn(lambda: finished(study, contribution_bars(shares), "Evidence by feature"))
        try:
            seen = attribute(study, study.file(row) if study.has_photos else row)
        except HastcwError as reason:
            example.contributions = Drawn(None, [f"The evidence cannot be shown. {without_folders(str(reason))}"])
        else:
            example.heading, bars = contribution_heading(study, seen), contribution_terms(study, seen)
            if decisions := self.answers.decisions:  # The saved model may since have learned from the sample.
                example.heading, bars = decisions[row].heading, decisions[row].bars
            example.contributions = self._drawn(lambda: finished(study, contribution_bars(bars), example.heading))
            heat = heat_maps(study, seen).items()
            example.overlays = [(study.names[concept], data_uri(overlay(values), "png")) for concept, values in heat]
        return example


class Gallery:
    """The top photos on each axis: a row for each concept, with a strip for each run and layer."""

    def __init__(self, runs: list[Sections]) -> None:
        names: dict[str, tuple[str, list[str]]] = {}
        studies = [run.study for run in runs]
        for study in studies:
            fits = len(study.tree) <= MOST_GALLERY_ROWS
            featured = study.featured(MOST_GALLERY_ROWS if fits else MOST_GALLERY_ROWS // len(studies))
            for concept in sorted(study.column.keys() & featured):
                line = [study.tree.ids[above] for above in study.over([concept])]
                names.setdefault(line[-1], (study.names[concept], line))
        self.rows = []
        for id_, (name, line) in names.items():
            strips = [_strips(run, id_) for run in runs]
            # A concept with few samples has intruders, however good its axis is.
            unavoidable = sum(
                max(len(strip) - study.counts[study.position[id_]], 0)
                for study, by_layer in zip(studies, strips, strict=True)
                for strip in by_layer.values()
            )
            self.rows.append({"name": name, "lineage": line, "runs": strips, "unavoidable": unavoidable})
        self.ids = set(names)
        self.concepts = len({study.tree.ids[axis] for study in studies for axis in study.column if study.counts[axis]})


def without_folders(text: str) -> str:
    """With each absolute path cut down to its last name, since reports are sent to others."""
    return legible(_FOLDERS.sub("", text))


def concept_choices(studies: list[Study]) -> list[dict[str, Any]]:
    """The concepts of all the runs, depth-first, for the page's menus."""
    choices: dict[str, dict[str, Any]] = {}
    for study in studies:
        for concept in study.depth_first(range(len(study.tree))):
            id_, depth = study.tree.ids[concept], len(study.lines[concept])
            choice = choices.setdefault(id_, {"id": id_, "name": study.names[concept], "depth": depth, "axis": False})
            choice["axis"] |= concept in study.column
    return list(choices.values())


def _strips(run: Sections, id_: str) -> dict[str, list[Ranked]]:
    """By layer. It is empty if the run lacks the concept."""
    study = run.study
    if id_ not in study.position:
        return {}
    layers = study.run.activations.items()
    strips = {legible(layer): strongest(study, study.position[id_], activations) for layer, activations in layers}
    run.show([row for strip in strips.values() for row, _ in strip], TILE)
    return strips


def _spread_over_tree(study: Study, rows: Iterable[int]) -> list[int]:
    """Rows at even steps through the tree. The model has no say, so runs that share held-out samples share these."""
    ranks = {label: sorted(study.rank[study.labels_of(label)]) for label in np.unique(study.labels)}
    in_order = sorted(rows, key=lambda row: ranks[study.labels[row]])
    return [int(part[len(part) // 2]) for part in np.array_split(in_order, min(EXAMPLES, len(in_order)))]
