"""The report's tables, as rows for CSV files."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hastcw.explain.galleries import mistakes
from hastcw.explain.study import Source, Study, studies_of
from hastcw.explain.support import example_rows
from hastcw.outputs import write_csv

Rows = list[dict[str, Any]]


def save_tables(runs: Source | Iterable[Source], folder: str | Path) -> None:
    """Write scores.csv, concepts.csv, misplaced.csv, violations.csv and mistakes.csv. The first column is the run."""
    studies = studies_of(runs)
    for name, path in places(folder).items():
        write_csv(path, table(name, studies))


def places(folder: str | Path) -> dict[str, Path]:
    return {name: Path(folder) / f"{name}.csv" for name in TABLES}


def table(name: str, studies: list[Study], most: int | None = None) -> Rows:
    """With at most so many rows of each run."""
    return [{"run": study.name} | row for study in studies for row in TABLES[name](study)[:most]]


def _scores(study: Study) -> Rows:
    scores = study.scores
    return [
        {
            "key": metric.key,
            "title": metric.title,
            "value": scores[metric.key],
            "low": scores.get(f"{metric.key}_low"),
            "high": scores.get(f"{metric.key}_high"),
            "chance": scores.chance(metric.key),
            "better": metric.better,
            "meaning": metric.meaning,
            "note": scores.reasons.get(metric.key) or scores.notes.get(metric.key),
        }
        for metric in scores.metrics
    ]


def _misplaced(study: Study) -> Rows:
    return [
        asdict(one) | {"examples": " | ".join(map(study.path, example_rows(study, one)))}
        for one in study.scores.misplaced
    ]


def _mistakes(study: Study) -> Rows:
    severities = study.tree.membership.severity(study.labels, study.predicted)
    return [
        {
            "photo": study.path(row),
            "true": study.names[study.labels[row]],
            "predicted": study.names[study.predicted[row]],
            "severity": int(severities[row]),
        }
        | ({"text": study.texts[row]} if study.texts else {})
        for row in mistakes(study)
    ]


TABLES = {
    "scores": _scores,
    "concepts": lambda study: [asdict(row) for row in study.scores.concepts],
    "misplaced": _misplaced,
    "violations": lambda study: [asdict(row) for row in study.scores.violations],
    "mistakes": _mistakes,
}
