"""Top-1 against the labels that a class has, beside logistic regression and the concepts' text alone.

    python evaluation/few_labels.py DATA [--draws 3] [--figure docs/few-labels.png]

DATA is the folder that holds the public sets. A last table leaves a fifth of the classes with no samples.
"""

import argparse
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import altair as alt
import numpy as np
from real_sets import SETS, Task
from tables import cell, heading, row

import hastcw
from hastcw.explain.style import BLUE, GREY, ORANGE
from hastcw.metrics.scores import Scores
from hastcw.model.baseline import baseline_latents

TITLES = {"NAICS": "NAICS, texts", "Grocery-SigLIP": "Grocery, photos"}
COUNTS = {"none": 0, "1": 1, "2": 2, "5": 5, "10": 10, "all": None}
COLOURS = OURS, RIVAL, TEXT = {"hastcw": BLUE, "logistic regression": ORANGE, "the text alone": GREY}
UNSEEN = {"top1_seen": "classes with samples", "top1_unseen": "classes with none", "top1_harmonic": "harmonic mean"}


def accuracy(latents: hastcw.Latents) -> float:
    return float((latents.predicted == latents.labels).mean())


@contextmanager
def trained(task: Task, seed: int) -> Iterator[hastcw.Run]:
    with TemporaryDirectory() as scratch:
        yield hastcw.train(task.arrays(), task.tree, out=scratch, classes="all", seed=seed)


def accuracies(task: Task, count: int | None, seed: int) -> tuple[float, float | None]:
    with trained(task if count is None else task.with_few(count, seed), seed) as run:
        return accuracy(run.latents), None if count == 0 else accuracy(baseline_latents(run.training_data, run.tree))


def without_a_fifth(task: Task, seed: int) -> Scores:
    names = np.random.default_rng(seed).permutation(np.unique(task.labels))
    with trained(task.take((task.split == "test") | ~np.isin(task.labels, names[: len(names) // 5])), seed) as run:
        return run.score()


def figure(points: list[dict[str, object]]) -> alt.FacetChart:
    colour = alt.Color("method:N", title=None).scale(domain=[*COLOURS], range=[*COLOURS.values()])
    lines = alt.Chart(alt.Data(values=points), width=300, height=220).mark_line(point=True)
    return lines.encode(
        x=alt.X("labels:O", sort=[*COUNTS], title="labels a class").axis(labelAngle=0),
        y=alt.Y("top1:Q", title="top-1").scale(domain=[0.2, 1]),
        color=colour.legend(orient="bottom"),
    ).facet(column=alt.Column("data:N", title=None, sort=[*TITLES.values()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=TITLES, default=list(TITLES))
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--figure", type=Path)
    given = parser.parse_args()
    tasks, points = {TITLES[name]: SETS[name](given.data) for name in given.sets}, []

    heading("data", "method", *COUNTS)
    for title, task in tasks.items():
        draws = [[accuracies(task, n, seed) for seed in range(given.draws if n else 1)] for n in COUNTS.values()]
        ours, theirs = ([[pair[side] for pair in pairs] for pairs in draws] for side in (0, 1))
        row(title, OURS, *map(cell, ours))
        row("", RIVAL, *map(cell, theirs))
        for method, figures in {TEXT: [ours[0]] * len(COUNTS), RIVAL: theirs, OURS: ours}.items():
            known = ((labels, some) for labels, some in zip(COUNTS, figures, strict=True) if None not in some)
            points += [{"data": title, "method": method, "labels": n, "top1": statistics.fmean(v)} for n, v in known]
    if given.figure:
        figure(points).save(given.figure, ppi=120)

    heading("data", *UNSEEN.values())
    for title, task in tasks.items():
        scores = [without_a_fifth(task, seed) for seed in range(given.draws)]
        row(title, *(cell(one[key] for one in scores) for key in UNSEEN))


if __name__ == "__main__":
    main()
