"""From answers to a finished table on NAICS: --accept, the review queue, update, and the accuracy statement.

    python evaluation/reviewing.py DATA [--run RUN] [--draws 600] [--figure docs/reviewing.png]

DATA is the folder that holds the public sets. The table is the test split, and its labels stand in for the reviewer.
RUN is a run on naics/texts.csv, which is otherwise trained first.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import altair as alt
import numpy as np
import pandas as pd
from tables import cell, heading, row

import hastcw
from hastcw.explain.style import BLUE, ORANGE
from hastcw.model.answer_table import CHECKS, AnswerTable
from hastcw.terminal import silence

SHARES = 0.8, 0.9, 0.95, 0.99
BUDGETS = 0, 100, 250, 500, 1000, 1500, 2000
COLOURS = QUEUE, RANDOM = {"the review queue": BLUE, "a random order": ORANGE}
PANELS = "the finished table", "the model, on other texts"
_OTHER_TEXTS, _RANDOM_ORDERS = 3000, 3


def hits(table: AnswerTable, truth: np.ndarray) -> np.ndarray:
    return np.array([one.predicted for one in table.answers]) == truth


def labelled(table: AnswerTable, truth: np.ndarray, rows: np.ndarray) -> AnswerTable:
    return replace(table, labels=np.where(rows, truth, "").tolist())


def accepting(run: hastcw.Run, table: AnswerTable, truth: np.ndarray) -> None:
    heading("--accept", "rows accepted", "right among those")
    for share in SHARES:
        accepted = np.array(run.table(table, accept=share).accepted)
        right = [hits(table, truth)[accepted].mean()] if accepted.any() else []
        row(f"{share}", cell([accepted.mean()]), cell(right))


def updating(run: hastcw.Run, table: AnswerTable, truth: np.ndarray, scratch: Path) -> None:
    quarter, before = np.array(table.review) <= len(table) / 4, hits(table, truth)
    print(f"The first quarter of the queue holds {(~before[quarter]).sum() / (~before).sum():.3f} of the mistakes.")
    labelled(table, truth, quarter).save(scratch / "reviewed.csv")
    started = time.process_time()
    new = hastcw.update(run, scratch / "reviewed.csv", out=scratch / "updated")
    print(f"The update took {time.process_time() - started:.0f} s of CPU time.")
    again = new.table(table, accept=0.9)
    heading("top-1", "that quarter", "the other rows", "all rows", "the finished table", "the run's own score")
    for title, one, right in ("before", run, before), ("after update", new, hits(again, truth)):
        parts = right[quarter], right[~quarter], right, right | quarter, one.latents.predicted == one.latents.labels
        row(title, *(cell([part.mean()]) for part in parts))
    accepted = np.array(again.accepted)[~quarter]
    right = hits(again, truth)[~quarter][accepted]
    print(
        f"Of the other rows, --accept 0.9 then takes {accepted.mean():.3f}, and {right.mean():.3f} of those are right."
    )


def stating(run: hastcw.Run, table: AnswerTable, truth: np.ndarray, draws: int) -> None:
    """The rows that are not accepted are all reviewed."""
    accepted, right, random = np.array(table.accepted), hits(table, truth), np.random.default_rng(0)
    heading("rows checked", "intervals that cover the truth", "mean width")
    for count in 30, CHECKS, 300:
        covered, widths = [], []
        for _ in range(draws):
            drawn = np.isin(np.arange(len(table)), random.choice(np.flatnonzero(accepted), count, replace=False))
            finished = replace(
                labelled(table, truth, drawn | ~accepted), check=np.where(accepted, drawn, None).tolist()
            )
            stated = hastcw.accuracy(run, finished)
            covered.append(stated.low - 1e-9 <= (right | drawn | ~accepted).mean() <= stated.high + 1e-9)
            widths.append(stated.high - stated.low)
        row(str(count), cell([np.mean(covered)]), cell([np.mean(widths)]))
    print(hastcw.accuracy(run, labelled(table, truth, np.equal(table.check, True) | ~accepted)))


def from_no_labels(
    first: hastcw.Run, test: pd.DataFrame, others: pd.DataFrame, seed: int | None, scratch: Path
) -> Iterator[tuple[float, float]]:
    """After each budget, the accuracies of the PANELS. With no seed, the rows are taken in the order of the queue."""
    run, truth, done = first, test["label"].to_numpy(), np.zeros(len(test), bool)
    table = run.table(test["text"].tolist())
    for budget in BUDGETS:
        ranks = table.review if seed is None else np.random.default_rng(seed).permutation(len(test))
        order = np.argsort(ranks)
        done[order[~done[order]][: budget - done.sum()]] = True
        if budget:
            table = labelled(table, truth, done)
            run = hastcw.update(first, table, out=scratch / "round", overwrite=True)
            table = run.table(table)
        yield (hits(table, truth) | done).mean(), hits(run.table(others["text"].tolist()), others["label"]).mean()


def curve(data: Path, test: pd.DataFrame, others: pd.DataFrame, scratch: Path) -> list[dict[str, object]]:
    first = hastcw.train(tree=data / "naics/tree.csv", inputs="text", classes="all", out=scratch / "no labels")
    seeds = {QUEUE: [None], RANDOM: range(_RANDOM_ORDERS)}
    found = {
        order: np.array([[*from_no_labels(first, test, others, one, scratch)] for one in some])
        for order, some in seeds.items()
    }
    heading("top-1", "order", *map(str, BUDGETS))
    points = []
    for side, panel in enumerate(PANELS):
        for order, figures in found.items():
            row(panel, order, *map(cell, figures[..., side].T))
            means = zip(BUDGETS, figures[..., side].mean(0), strict=True)
            points += [{"panel": panel, "order": order, "labels": labels, "top1": mean} for labels, mean in means]
    return points


def figure(points: list[dict[str, object]]) -> alt.FacetChart:
    colour = alt.Color("order:N", title=None).scale(domain=[*COLOURS], range=[*COLOURS.values()])
    lines = alt.Chart(alt.Data(values=points), width=300, height=220).mark_line(point=True)
    return lines.encode(
        x=alt.X("labels:Q", title="rows reviewed"),
        y=alt.Y("top1:Q", title="accuracy").scale(zero=False),
        color=colour.legend(orient="bottom"),
    ).facet(column=alt.Column("panel:N", title=None, sort=[*PANELS]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--run", type=Path)
    parser.add_argument("--draws", type=int, default=600)
    parser.add_argument(
        "--parts", nargs="+", choices=(parts := ["accept", "update", "statement", "curve"]), default=parts
    )
    parser.add_argument("--figure", type=Path)
    given = parser.parse_args()
    texts = pd.read_csv(source := given.data / "naics/texts.csv", dtype=str)
    test, others = (
        texts[texts["split"] == "test"],
        texts[texts["split"] == "train"].sample(_OTHER_TEXTS, random_state=0),
    )

    with TemporaryDirectory() as folder, silence():
        scratch, truth = Path(folder), test["label"].to_numpy()
        if given.parts != ["curve"]:
            run = (
                hastcw.load(given.run)
                if given.run
                else hastcw.train(source, given.data / "naics/tree.csv", out=scratch / "all")
            )
            table = run.table(test[["text"]], accept=0.9)
        if "accept" in given.parts:
            accepting(run, table, truth)
        if "update" in given.parts:
            updating(run, table, truth, scratch)
        if "statement" in given.parts:
            stating(run, table, truth, given.draws)
        if "curve" in given.parts:
            points = curve(given.data, test, others, scratch)
            if given.figure:
                figure(points).save(given.figure, ppi=120)


if __name__ == "__main__":
    main()
