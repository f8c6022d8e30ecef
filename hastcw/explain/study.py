"""A run's test split, arranged for drawing. Concepts are positions in the tree, and photos are rows of the latents."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from hastcw.errors import HastcwError
from hastcw.graph.relations import TOP
from hastcw.metrics.by_concept import lineages
from hastcw.metrics.scores import Scores
from hastcw.runs.run import Run, load

MOST_DOTS = 3000
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class Study:
    """What the figures of one run share, each part computed once."""

    def __init__(self, run: Run, images: str | Path | None = None) -> None:
        self.run, self.tree, self.lines = run, run.tree, lineages(run.tree)
        self.name = legible(run.name)
        self.images = None if images is None else Path(images)
        self.most_dots = MOST_DOTS
        self.position = {id_: position for position, id_ in enumerate(self.tree.ids)}
        latents = run.latents
        assert latents.predicted is not None
        assert latents.axes is not None
        assert latents.paths is not None
        self.z, self.paths = latents.z, [Path(path) for path in latents.paths.tolist()]
        self.labels, self.predicted, self.axes = (
            np.array([self.position[id_] for id_ in ids.tolist()], dtype=int)
            for ids in (latents.labels, latents.predicted, latents.axes)
        )
        self.column = {concept: column for column, concept in enumerate(self.axes.tolist())}
        self.names = [legible(name) for name in self.tree.class_names]
        self.counts = self.tree.membership.totals(self.labels)
        """The photos in or below each concept."""

    @classmethod
    def of(cls, run: Source, images: str | Path | None = None) -> Study:
        return run if isinstance(run, Study) else cls(run if isinstance(run, Run) else load(run), images)

    @cached_property
    def scores(self) -> Scores:
        return self.run.score()

    @cached_property
    def rank(self) -> np.ndarray:
        """Each concept's place in depth-first order, in which a subtree is one span."""
        return np.argsort(sorted(range(len(self.tree)), key=self.lines.__getitem__))

    @cached_property
    def spans(self) -> np.ndarray:
        """(concepts, 2) The ranks `[start, stop)` of each concept's subtree."""
        return np.column_stack([self.rank, self.rank + np.bincount(np.concatenate(self.lines))])

    @cached_property
    def dots(self) -> np.ndarray:
        """The photos that scatter plots show: all, or a seeded sample that takes from the classes in turn."""
        shuffled = np.random.default_rng(0).permutation(len(self.labels))
        by_class = shuffled[np.argsort(self.labels[shuffled], kind="stable")]
        turn = np.empty_like(shuffled)
        turn[by_class] = np.arange(len(turn)) - np.searchsorted(self.labels[by_class], self.labels[by_class])
        return shuffled[np.sort(np.argsort(turn[shuffled], kind="stable")[: self.most_dots])]

    @property
    def dots_note(self) -> str:
        shown, photos = len(self.dots), len(self.labels)
        return f"A sample of {shown:,} of the {photos:,} test photos, even over the classes." if shown < photos else ""

    @property
    def axes_note(self) -> str:
        record = self.run.record
        return (
            ""
            if record.method.targets
            else f"The {record.config.method} method ties no axis to a concept: expect noise."
        )

    def find(self, concept: str) -> int:
        """The concept with this id, name or synonym."""
        found = [concept] if concept in self.tree else self.tree.meanings(concept)
        if len(found) != 1:
            raise HastcwError(f"In the tree of {self.name}, {self.tree.lookup.fault(concept)}")
        return self.position[found[0]]

    def find_axis(self, concept: str) -> int:
        """The same, for a concept that must have an axis."""
        if (found := self.find(concept)) not in self.column:
            why = (
                "the layer has too few channels" if self.tree.ids[found] in self.tree.axes else "it covers every photo"
            )
            raise HastcwError(f"{self.names[found]} has no axis in {self.name}, because {why}. Choose another concept.")
        return found

    def find_axes(self, concepts: Iterable[str]) -> list[int]:
        return [self.find_axis(concept) for concept in ([concepts] if isinstance(concepts, str) else concepts)]

    def children(self, concept: int) -> list[int]:
        """The roots, if the concept is TOP."""
        return np.flatnonzero(self.tree.relations.parent == concept).tolist()

    def depth_first(self, concepts: Iterable[int]) -> list[int]:
        return sorted(set(concepts), key=self.rank.__getitem__)

    def with_ancestors(self, concepts: Iterable[int]) -> list[int]:
        return self.depth_first(above for concept in concepts for above in self.lines[concept])

    def featured(self, most: int) -> list[int]:
        """The concepts that have photos, depth-first. Of too many: the weakest, and those nearest the top."""
        present = np.flatnonzero(self.counts).tolist()
        chosen: set[int] = set()
        for row in self.scores.weakest_concepts(most) if len(present) > most else ():
            if len(wider := chosen.union(self.lines[self.position[row.id]])) <= most // 2:
                chosen = wider
        return self.depth_first(
            [*chosen, *[concept for concept in present if concept not in chosen][: most - len(chosen)]]
        )

    def groups(self, most: int) -> tuple[list[int], np.ndarray]:
        """Cut the tree into at most so many groups of classes, opening concepts from the top down while they fit.

        Gives the groups' concepts, depth-first, and each concept's index among them. Where even the top level is too
        wide, the groups with the fewest photos are left out, and their concepts get -1.
        """
        classes = {self.position[id_] for id_ in self.tree.classes}
        cut = set(self.children(TOP))
        for depth in range(1, max(map(len, self.lines))):
            level = sorted(concept for concept in cut if len(self.lines[concept]) == depth)
            parts = {concept: {*self.children(concept)} | ({concept} & classes) for concept in level}
            growth = sum(len(part) - 1 for part in parts.values())
            if len(cut) + growth > most and len(cut) > max(1, most / 2):
                break  # a level that is only partly opened is uneven, and worth it only where the groups are few
            for concept, part in parts.items():
                if part and (len(cut) == 1 or len(cut) - 1 + len(part) <= most):
                    cut = cut - {concept} | part
        kept = self.depth_first(sorted(cut, key=lambda concept: (-self.counts[concept], concept))[:most])
        index = {concept: place for place, concept in enumerate(kept)}
        group = np.full(len(self.tree) + 1, -1)
        for concept, parent in enumerate(self.tree.relations.parent.tolist()):
            group[concept] = index.get(concept, -1 if concept in cut else group[parent])
        return kept, group[:-1]

    def groups_note(self, groups: list[int], group: np.ndarray) -> str:
        classes = group[[self.position[id_] for id_ in self.tree.classes]]
        if len(groups) == len(classes):
            return ""
        shown = f"{(classes >= 0).sum():,} of the" if (classes < 0).any() else "The"
        gathered = f", gathered into {len(groups)} concepts" * bool(len(groups) < (classes >= 0).sum())
        return f"{shown} {len(classes):,} classes{gathered}."

    def scaled(self, z: np.ndarray) -> np.ndarray:
        """(..., axes) Latents as activations from 0 to 1: each axis's lowest and highest value on the test split."""
        named = self.z[:, : len(self.axes)]
        lowest, extent = named.min(0), np.ptp(named, axis=0)
        return np.clip((z[..., : len(self.axes)] - lowest) / np.where(extent > 0, extent, 1), 0, 1)

    def relative(self, row: int) -> Path:
        """The photo's path below the folder that the run was trained on."""
        path, folder = self.paths[row], self.run.record.images
        return path.relative_to(folder) if path.is_relative_to(folder) else Path(path.name)

    def file(self, row: int) -> Path:
        """Where the photo is now: under `images` if it is there, or else where it was."""
        if self.images and (moved := self.images / self.relative(row)).is_file():
            return moved
        return self.paths[row]


Source = Run | Study | str | Path
"""A run, or its folder."""


def studies_of(runs: Source | Iterable[Source], images: str | Path | None = None) -> list[Study]:
    """Each run once. Runs whose folders have the same name go by their paths."""
    given = [Study.of(run, images) for run in ([runs] if isinstance(runs, Source) else runs)]
    studies = list({study.run.folder.resolve(): study for study in given}.values())
    if not studies:
        raise HastcwError("Give at least one run folder.")
    names = [study.name for study in studies]
    for study in studies:
        if names.count(study.name) > 1:
            study.name = legible(str(study.run.folder))
    return studies


def legible(text: str) -> str:
    """Without the characters that would make an SVG file invalid."""
    return _NOT_IN_XML.sub("\ufffd", text)
