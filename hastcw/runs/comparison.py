"""Runs side by side, with those that differ only in their seed as one group."""

from __future__ import annotations

import hashlib
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from hastcw.data.cache import cache_path
from hastcw.errors import listing, warn
from hastcw.metrics.catalogue import COMPARED
from hastcw.metrics.latents import Latents
from hastcw.metrics.scores import Scores
from hastcw.metrics.scoring import compared_scores
from hastcw.terminal import say, track
from hastcw.training.config import Config

if TYPE_CHECKING:
    from hastcw.runs.run import Run

_SEED_SUFFIX = re.compile(r"([-_. ]s|[-_. ]?(seed[-_=]?)?)\d+$")


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed, and the core scores of each."""

    name: str
    runs: Sequence[Run]
    scores: Sequence[Scores]
    settings: dict[str, Any]
    """The settings on which the groups that were compared do not all agree."""
    baseline: Group | None = None
    """Logistic regression on the same features and held-out samples, if those are at hand. It has no runs."""

    def mean(self, key: str) -> float | None:
        """Over the runs that have the score."""
        return statistics.fmean(values) if (values := self._values(key)) else None

    def spread(self, key: str) -> float | None:
        """The sample standard deviation over the seeds, which takes two of them."""
        return statistics.stdev(values) if len(values := self._values(key)) > 1 else None

    def as_dict(self) -> dict[str, Any]:
        """What `compare --json` prints for the group."""
        return {
            "name": self.name,
            "runs": [str(run.folder) for run in self.runs],
            "seeds": [run.config.seed for run in self.runs],
            "settings": self.settings,
            "logistic_regression": self.baseline and {key: self.baseline.mean(key) for key in COMPARED},
            **{key: self.mean(key) for key in COMPARED},
            **{f"{key}_spread": self.spread(key) for key in COMPARED},
            **{f"{key}_reason": self.scores[0].reasons[key] for key in COMPARED if self.mean(key) is None},
            **{f"{key}_note": note for scores in self.scores for key, note in scores.notes.items()},
        }

    def _values(self, key: str) -> list[float]:
        return [value for scores in self.scores if (value := scores[key]) is not None]


def compare(runs: Iterable[Run]) -> list[Group]:
    """Score each run on its held-out samples and group them, in the order given. Warn if they are not like for like."""
    distinct = list({run.folder.resolve(): run for run in runs}.values())
    scores = {run.folder: _core_scores(run) for run in track(distinct, "Scoring")}
    _warn_if_unlike(distinct, tree_shape, "trees", "Every score but top-1 depends on the tree.")
    _warn_if_unlike(distinct, tested_on, "sets of samples", "Where the data has no test split, the seed decides it.")

    groups = _repeats(distinct)
    settings = [_settings(group[0]) for group in groups]
    varied = [key for key in Config.model_fields if len({repr(one[key]) for one in settings if key in one}) > 1]
    return [
        Group(
            name,
            group,
            [scores[run.folder] for run in group],
            {key: chosen.get(key) for key in varied},
            _baseline(group),
        )
        for name, group, chosen in zip(_names(groups), groups, settings, strict=True)
    ]


def _core_scores(run: Run) -> Scores:
    latents = run.held_out
    return compared_scores(latents.z, latents.labels, run.tree, predicted=latents.predicted, axes=latents.axes)


def _baseline(runs: Sequence[Run]) -> Group | None:
    scores = [found for run in runs if not run.config.trains_backbone and (found := _baseline_scores(run))]
    return Group("logistic regression", [], scores, {}) if len(scores) == len(runs) else None


def _baseline_scores(run: Run) -> Scores | None:
    from hastcw.model.baseline import baseline_latents

    if (data := run.training_data) is None or not (data.folds >= 0).any():
        return None
    path = cache_path(
        "baselines", run.record.inputs, hashlib.sha256(data.features.data).hexdigest(), data.folds.tolist()
    )
    if not (path := path.with_suffix(".npz")).is_file():
        say(f"Fitting logistic regression on the features of {run.name}")
        baseline_latents(data, run.tree).save(path)
    latents = Latents.load(path)
    return compared_scores(latents.z, latents.labels, run.tree, predicted=latents.predicted, axes=latents.axes)


def _repeats(runs: Sequence[Run]) -> list[list[Run]]:
    """The runs by experiment. A seed that comes twice is no repeat: something else must differ, so it starts anew."""
    groups, seen = defaultdict(list), Counter[Hashable]()
    for run in runs:
        # A seed may choose the test images, but never how many each class has.
        class_sizes = frozenset(Counter(run.latents.labels.tolist()).items())
        experiment = repr(_settings(run)), tree_shape(run), class_sizes
        seen[experiment, run.config.seed] += 1
        groups[experiment, seen[experiment, run.config.seed]].append(run)
    return list(groups.values())


def _names(groups: Sequence[Sequence[Run]]) -> list[str]:
    """Groups that would share a name go by their first folder."""
    names = [_name(group) for group in groups]
    return [name if names.count(name) == 1 else str(group[0].folder) for name, group in zip(names, groups, strict=True)]


def _name(group: Sequence[Run]) -> str:
    """`wide` for `wide-0` and `wide-1`. Runs with unrelated names go by their method."""
    stems = {_SEED_SUFFIX.sub("", run.name) if len(group) > 1 else run.name for run in group}
    return stems.pop() if len(stems) == 1 and all(stems) else group[0].config.method


def _warn_if_unlike(runs: Sequence[Run], trait: Callable[[Run], Hashable], things: str, hint: str) -> None:
    kinds = defaultdict(list)
    for run in runs:
        kinds[trait(run)].append(run.folder)
    if len(kinds) > 1:
        lines = [f"  - {listing(folders)}" for folders in kinds.values()]
        warn("\n".join([f"These runs were scored on {len(kinds)} different {things}:", *lines, hint]))


def _settings(run: Run) -> dict[str, Any]:
    settings = run.config.model_dump(mode="json", exclude={"seed"})
    revision = (run.record.backbone or {}).get("revision")
    return (
        settings | {"backbone": f"{run.config.backbone.partition('@')[0]}@{revision[:7]}"}
        if revision and run.config.backbone
        else settings
    )


def tree_shape(run: Run) -> Hashable:
    return frozenset((id_, frozenset(run.tree.parents_of(id_))) for id_ in run.tree.ids)


def tested_on(run: Run) -> Hashable:
    """A photo goes by its folder and name and a row by its id, so that a copy of the data counts as the same."""
    paths = () if run.latents.paths is None else run.latents.paths.tolist()
    return tuple(sorted(PurePath(path).parts[-2:] for path in paths))
