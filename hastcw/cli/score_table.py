"""Scores for a person to read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table

from hastcw.cli.typesetting import HEADINGS, indented, number, show, table, text
from hastcw.metrics.figures import CORE, FIGURES, Figure
from hastcw.metrics.scores import ConceptScores, Scores

WORST = 5
"""How many concepts and violations are named."""
_DEEPEST_INDENT = 8
_CONCEPT_COLUMNS = ("accuracy", "cpcc", "brother_cousin", "parent_uncle", "axis_auc", "axis_auc_brothers")
_LEGEND = (
    "Chance is the figure against trees whose classes have changed places, where right answers stay right. "
    "For top-1 and purity, which ignore the tree, the labels are dealt at random. Intervals resample the images."
)


def print_scores(scores: Scores, *, every_figure: bool = False) -> None:
    """The core figures, or all of them, and then where the model and the tree disagree most."""
    show([text(f"{_count(scores['images'], 'image', 'images')} of {_count(scores['classes'], 'class', 'classes')}")])
    show(_figures("Core figures", [FIGURES[key] for key in CORE], scores))
    if every_figure:
        show(_other_figures(scores))
    show(_notes(scores))
    show(_disagreements(scores))


def print_concepts(scores: Scores) -> None:
    """The whole table by concept, nested as the tree is."""
    show([_concept_table(scores.concepts, nested=True), *_notes_on_samples(scores)])


def _figures(title: str, figures: Iterable[Figure], scores: Scores) -> Iterator[RenderableType]:
    row = "{:<22}{:>7}{:>19}{:>9}   {}".format
    yield from ("", text(row(title, "Value", "95% interval", "Chance", "Better"), "bold"))
    for figure in figures:
        value, chance = number(scores[figure.key], absent="none"), number(scores.chance(figure.key), absent="")
        interval = " to ".join(map(number, scores.interval(figure.key) or ()))
        yield text(row(figure.title, value, interval, chance, figure.better or "(a check)"))
        yield indented(f"{figure.meaning}.", "dim")
        if scores[figure.key] is None:
            yield indented(f"None, because {scores.reasons[figure.key]}.")


def _other_figures(scores: Scores) -> Iterator[RenderableType]:
    others = [figure for figure in scores.figures if figure.key not in CORE]
    if given := [figure for figure in others if scores[figure.key] is not None]:
        yield from _figures("Other figures", given, scores)
    lacking = defaultdict(list)
    for figure in others:
        if scores[figure.key] is None:
            lacking[scores.reasons[figure.key]].append(figure.title)
    if lacking:
        yield from ("", text("Other figures that this input cannot support", "bold"))
    for reason, titles in lacking.items():
        yield indented(f"{', '.join(titles)}: {reason}.")


def _notes(scores: Scores) -> Iterator[RenderableType]:
    yield from ("", text(_LEGEND, "dim"))
    yield from _notes_on_samples(scores)


def _notes_on_samples(scores: Scores) -> Iterator[RenderableType]:
    for key, note in scores.notes.items():
        yield text(f"{FIGURES[key].title if key in FIGURES else 'Chance'} was {note}.")


def _disagreements(scores: Scores) -> Iterator[RenderableType]:
    if weakest := scores.weakest_concepts(WORST):
        yield from ("", text("Concepts that need attention", "bold"), _concept_table(weakest, nested=False))
    if scores.violations:
        found = _count(len(scores.violations), "class has", "classes have")
        yield from ("", text(f"Worst violations ({found} a cousin nearer than a brother)", "bold"))
    for worst in scores.violations[:WORST]:
        yield indented(
            f"{worst.concept} is nearer its cousin {worst.cousin} than its brother {worst.brother}, "
            f"{worst.share:.0%} of the time."
        )


def _concept_table(rows: Sequence[ConceptScores], *, nested: bool) -> Table:
    keys = [key for key in _CONCEPT_COLUMNS if any(getattr(row, key) is not None for row in rows)]
    predicted = "accuracy" in keys
    concepts = table("Concept", ["Images", *(HEADINGS[key] for key in keys)])
    concepts.add_column("Mistaken for" if predicted else "Nearest class", overflow="fold")
    for row in rows:
        name = Padding.indent(text(row.name), min(row.depth - 1, _DEEPEST_INDENT) if nested else 0)
        other = text((row.mistaken_for if predicted else row.nearest) or "")
        concepts.add_row(name, f"{row.images:,}", *(number(getattr(row, key), digits=2) for key in keys), other)
    return concepts


def _count(count: float | None, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
