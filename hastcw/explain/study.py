"""A run's held-out samples, arranged for drawing. Concepts and classes are positions, and samples are rows."""

from __future__ import annotations

import re
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, SupportsInt

import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain.layout import flattened
from hastcw.graph.relations import TOP
from hastcw.graph.tree import NO_CONCEPT
from hastcw.metrics.by_concept import lineages
from hastcw.metrics.scores import Scores
from hastcw.runs.run import Run, load

if TYPE_CHECKING:
    from hastcw.encoders.transforms import Preprocessing

MOST_DOTS = 3000
_BACKGROUND = ThreadPoolExecutor(1)
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class Study:
    """What the figures of one run share, each part computed once."""

    def __init__(self, run: Run, images: str | Path | None = None) -> None:
        latents = run.held_out
        assert latents.predicted is not None
        assert latents.axes is not None
        assert latents.paths is not None
        self.run, self.name = run, legible(run.name)
        self.tree = run.tree.with_combinations([*latents.labels, *latents.predicted])
        self.lines = lineages(self.tree)
        """By concept, the way down to it by the chosen parents, which is how it is drawn."""
        self.images = None if images is None else Path(images)
        self.most_dots = MOST_DOTS
        self.position = {id_: position for position, id_ in enumerate(self.tree.ids)}
        self.z, self.ids = latents.z, latents.paths.tolist()
        self.labels, self.predicted, self.axes = map(
            self.tree.positions, (latents.labels, latents.predicted, latents.axes)
        )
        self.several_labels = bool(self.tree.combinations)
        self.several_parents = any(len(self.tree.parents_of(id_)) > 1 for id_ in self.tree.ids)
        self.column = {concept: column for column, concept in enumerate(self.axes.tolist())}
        self.names = [legible(name) for name in self.tree.class_names]
        self.counts = self.tree.membership.totals(self.labels)
        """The samples in or below each concept."""

    @classmethod
    def of(cls, run: Source, images: str | Path | None = None) -> Study:
        return run if isinstance(run, Study) else cls(run if isinstance(run, Run) else load(run), images)

    @property
    def has_photos(self) -> bool:
        return self.run.record.takes == "photos"

    @cached_property
    def texts(self) -> list[str]:
        """By row. A run folder holds none, so they are known only where the run was trained."""
        data = self.run.training_data if self.run.record.takes == "texts" else None
        return [legible(" ".join(text.split())) for text in data.texts] if data else []

    @property
    def given_as(self) -> str:
        """What stands before a wrong answer. With several labels, a part of the answer may be right."""
        return "answered" if self.several_labels else "taken for"

    @cached_property
    def preprocessing(self) -> Preprocessing:
        """How the model sees a photo."""
        from hastcw.encoders.transforms import Preprocessing

        assert self.run.record.backbone is not None
        return Preprocessing(**self.run.record.backbone["preprocessing"])

    @property
    def noun(self) -> str:
        return {"photos": "photo", "texts": "text", "arrays": "sample"}[self.run.record.takes]

    @cached_property
    def scores(self) -> Scores:
        return self.run.score()

    @cached_property
    def label_tally(self) -> tuple[np.ndarray, np.ndarray]:
        """By concept: the samples that have it as a label and were given it, and all that have it."""
        true, given = (self.tree.membership.labels[classes] for classes in (self.labels, self.predicted))
        return true.multiply(given).sum(0), true.sum(0)

    @cached_property
    def usual(self) -> np.ndarray:
        """The mean latent."""
        return self.z.mean(0)

    @cached_property
    def rank(self) -> np.ndarray:
        """Each concept's place in depth-first order, in which a subtree is one span."""
        return np.argsort(sorted(range(len(self.tree)), key=self.lines.__getitem__))

    @cached_property
    def spans(self) -> np.ndarray:
        """(concepts, 2) The ranks `[start, stop)` of each concept's subtree."""
        return np.column_stack([self.rank, self.rank + np.bincount(np.concatenate(self.lines))])

    @cached_property
    def in_turn(self) -> np.ndarray:
        """All the rows, in a seeded order that takes from the classes in turn."""
        shuffled = np.random.default_rng(0).permutation(len(self.labels))
        by_class = shuffled[np.argsort(self.labels[shuffled], kind="stable")]
        turn = np.empty_like(shuffled)
        turn[by_class] = np.arange(len(turn)) - np.searchsorted(self.labels[by_class], self.labels[by_class])
        return shuffled[np.argsort(turn[shuffled], kind="stable")]

    @cached_property
    def dots(self) -> np.ndarray:
        """The samples that scatter plots show, shuffled so that no class lies on top of the others."""
        shuffled = np.random.default_rng(0).permutation(len(self.labels))
        return shuffled[np.isin(shuffled, self.in_turn[: self.most_dots])]

    @cached_property
    def layout(self) -> Future[tuple[np.ndarray, str]]:
        """Where the map puts the dots, and how. The first use starts the work, which goes on beside any other."""
        return _BACKGROUND.submit(flattened, self.z[self.dots])

    @property
    def dots_note(self) -> str:
        shown, tested = len(self.dots), len(self.labels)
        return (
            f"{shown:,} of the {tested:,} held-out {self.noun}s, drawn evenly from the classes."
            if shown < tested
            else ""
        )

    @property
    def parents_note(self) -> str:
        return "A concept with several parents is drawn under one of them." if self.several_parents else ""

    @property
    def axes_note(self) -> str:
        record = self.run.record
        return (
            ""
            if record.method.names_axes
            else f"The {record.config.method} method ties no axis to a concept, so its axes are noise here."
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
            wanted = self.tree.ids[found] in self.run.tree.axes
            why = "the layer has too few channels" if wanted else f"it covers every {self.noun}"
            raise HastcwError(f"{self.names[found]} has no axis in {self.name}, because {why}. Choose another concept.")
        return found

    def find_axes(self, concepts: Iterable[str]) -> list[int]:
        return [self.find_axis(concept) for concept in ([concepts] if isinstance(concepts, str) else concepts)]

    def find_row(self, row: SupportsInt) -> int:
        if not 0 <= int(row) < len(self.ids):
            raise HastcwError(f"There is no held-out {self.noun} {row}. Give a row from 0 to {len(self.ids) - 1}.")
        return int(row)

    def children(self, concept: int) -> list[int]:
        """Those that are drawn under it: the roots, if the concept is TOP."""
        return np.flatnonzero(self.tree.relations.parent == concept).tolist()

    def parent_names(self, id_: str) -> list[str]:
        return [self.names[self.position[parent]] for parent in self.tree.parents_of(id_)]

    def labels_of(self, class_: int) -> list[int]:
        return self.tree.membership.labels[[class_]].indices.tolist()

    def name_of(self, labels: Iterable[int]) -> str:
        """Of any set of labels, even one that no held-out sample has."""
        return " + ".join(self.names[label] for label in sorted(labels)) or NO_CONCEPT

    def over(self, classes: Iterable[int]) -> list[int]:
        """All the concepts that these fall under, by every parent, from the top down."""
        concepts = {concept for class_ in classes for concept in self.tree.membership.concepts_of(class_).tolist()}
        return sorted(concepts, key=lambda concept: (self.tree.membership.depth[concept], concept))

    def depth_first(self, concepts: Iterable[int]) -> list[int]:
        return sorted(set(concepts), key=self.rank.__getitem__)

    def with_ancestors(self, concepts: Iterable[int]) -> list[int]:
        return self.depth_first(above for concept in concepts for above in self.lines[concept])

    def featured(self, most: int) -> list[int]:
        """The concepts that have samples, depth-first. Of too many: the weakest, and those nearest the top."""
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
        wide, the groups with the fewest samples are left out, and their concepts get -1.
        """
        classes = {self.position[id_] for id_ in self.tree.classes}
        # A concept that is nobody's chosen parent has no class drawn under it.
        branches = set(self.with_ancestors(classes))
        cut = branches.intersection(self.children(TOP))
        for depth in range(1, max(map(len, self.lines))):
            level = sorted(concept for concept in cut if len(self.lines[concept]) == depth)
            parts = {
                concept: branches.intersection(self.children(concept)) | ({concept} & classes) for concept in level
            }
            growth = sum(len(part) - 1 for part in parts.values())
            if len(cut) + growth > most and len(cut) > max(1, most / 2):
                break  # a level that is only partly opened is uneven, and worth it only where the groups are few
            for concept, part in parts.items():
                if part and (len(cut) == 1 or len(cut) - 1 + len(part) <= most):
                    cut = cut - {concept} | part
        kept = self.depth_first(sorted(cut, key=lambda concept: (-self.counts[concept], concept))[:most])
        index = {concept: place for place, concept in enumerate(kept)}
        group = np.full(len(self.tree) + 1, -1)
        for concept, parent in enumerate(self.tree.relations.parent[: len(self.tree)].tolist()):
            group[concept] = index.get(concept, -1 if concept in cut else group[parent])
        return kept, group[:-1]

    def in_groups(self, classes: np.ndarray, group: np.ndarray) -> np.ndarray:
        """(classes, groups) Whether each has a label in each group."""
        return self.tree.membership.labels[classes] @ (group[:, None] == np.arange(group.max() + 1)) > 0

    def groups_note(self, groups: list[int], group: np.ndarray) -> str:
        classes = group[[self.position[id_] for id_ in self.tree.classes]]
        if len(groups) == len(classes):
            return ""
        shown = f"{(classes >= 0).sum():,} of the" if (classes < 0).any() else "The"
        gathered = f", gathered into {len(groups)} concepts" if len(groups) < (classes >= 0).sum() else ""
        return f"{shown} {len(classes):,} classes{gathered}."

    def scaled(self, z: np.ndarray) -> np.ndarray:
        """(..., axes) Latents as activations from 0 to 1: each axis's lowest and highest held-out value."""
        named = self.z[:, : len(self.axes)]
        lowest, extent = named.min(0), np.ptp(named, axis=0)
        return np.clip((z[..., : len(self.axes)] - lowest) / np.where(extent > 0, extent, 1), 0, 1)

    def caption(self, row: int) -> str:
        """A photo's file name, a text, or else a row's id."""
        if self.texts:
            return self.texts[row]
        return legible(Path(self.ids[row]).name if self.has_photos else self.ids[row])

    def path(self, row: int) -> str:
        """A photo's path within the data, or a row's id."""
        return legible(self.relative(row).as_posix() if self.has_photos else self.ids[row])

    def relative(self, row: int) -> Path:
        """The photo's path below the folder that the run was trained on."""
        path, folder = Path(self.ids[row]), self.run.record.images
        if folder and path.is_relative_to(folder):
            return path.relative_to(folder)
        return Path(path.name) if path.is_absolute() else path

    def file(self, row: int) -> Path:
        """Where the photo is now: under `images` if it is there, or else where it was."""
        if self.images and (moved := self.images / self.relative(row)).is_file():
            return moved
        return Path(self.ids[row])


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
