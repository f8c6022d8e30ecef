"""Scores, and comparisons of runs, for a person to read. All of it fits in 80 columns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hastcw.errors import plural
from hastcw.metrics.catalogue import CORE, METRICS
from hastcw.metrics.scores import ConceptScores, Metric, Scores
from hastcw.runs.comparison import Group
from hastcw.terminal import printable

WORST = 5
"""How many concepts and violations are named."""
_DEEPEST_INDENT = 8
_CONCEPT_COLUMNS = {
    "accuracy": ("Acc.", "Share of its samples that are predicted to be in it"),
    "f1": ("F1", "Harmonic mean of the concept's precision and recall"),
    "average_precision": ("Avg.\nprec.", "How well the concept's samples are ranked first"),
} | {
    key: (METRICS[key].heading, METRICS[key].meaning)
    for key in ("cpcc", "brother_cousin", "parent_uncle", "axis_auc", "axis_auc_brothers")
}
"""Each column's heading and meaning."""
_BASELINE = "A baseline on the same features and held-out samples, with its probabilities summed up the tree."
_KIN = "Siblings share a parent, cousins only a grandparent, and an uncle is a parent's sibling."
_TRAINED = (
    "A model follows any tree that it is trained on, true or not. "
    "So its distances and axes have no chance level, and say nothing for the ontology."
)
_LEGEND = (
    "Chance is the metric against trees whose classes have changed places, where right answers stay right. "
    "For the metrics that ignore the tree, the labels are dealt at random. Intervals resample {}."
)


def print_scores(scores: Scores, *, every_figure: bool = False, most_misplaced: int = WORST) -> None:
    """Whether the data support the ontology, the core metrics or all of them, and where the model fails the tree."""
    samples, classes = plural(int(scores["images"] or 0), "sample"), plural(int(scores["classes"] or 0), "class")
    groups = f", in {plural(int(count), 'group')}" if (count := scores.get("groups")) else ""
    _show([_text(f"{samples} of {classes}{groups}")])
    _show(_support(scores, most_misplaced))
    _show(["", _text("Does the model follow it?", "bold")])
    if scores["cpcc"] is not None and scores.chance("cpcc") is None:
        _show([_indented(_TRAINED)])
    _show(_metrics("Core metrics", [METRICS[key] for key in CORE], scores))
    if every_figure:
        _show(_other_metrics(scores))
        _show(_series(scores))
    _show(["", _text(_LEGEND.format("whole groups" if groups else "the samples") + f" {_KIN}", "dim")])
    _show(map(_text, scores.remarks()))
    _show(_disagreements(scores))


def print_concepts(scores: Scores) -> None:
    """The whole table by concept, nested as the tree is, and what its columns mean."""
    _show([_concept_table(scores.concepts, nested=True), ""])
    _show(_glossary(_CONCEPT_COLUMNS[key] for key in _filled_columns(scores.concepts)))
    _show(map(_text, scores.remarks()))


def print_comparison(groups: Sequence[Group]) -> None:
    """A row for each group of runs, then what the columns mean and what the groups are."""
    keys = list(groups[0].scores[0])
    runs = _table("Run", ["Seeds", *(METRICS[key].heading for key in keys)])
    runs.add_row("better if", "", *(METRICS[key].better for key in keys), style="dim")
    for group in groups:
        runs.add_row(_text(group.name), str(len(group.runs) or "-"), *(_cell(group, key) for key in keys))
    _show([runs, ""])
    if any(len(group.runs) > 1 for group in groups):
        _show([_text("Means over the seeds, ± their standard deviation.")])
    _show(_glossary((METRICS[key].title, METRICS[key].meaning) for key in keys))
    for group in groups:
        _show(_description(group))


def _support(scores: Scores, most_misplaced: int) -> Iterator[RenderableType]:
    yield from ("", _text("Do the data support this ontology?", "bold"))
    if scores.is_supported is None:
        yield _indented(f"Not tested, because {scores.reasons['support']}.")
    else:
        answer = "Yes: it explains more" if scores.is_supported else "No: it explains no more"
        yield _indented(f"{answer} of the classes' differences than shuffled trees do (p = {scores['support_p']:.2g}).")
    if measured := [one for one in scores.metrics if one.group == "Ontology" and scores[one.key] is not None]:
        yield from _metrics("Ontology", measured, scores)
    if scores.misplaced:
        found = plural(len(scores.misplaced), "class")
        yield from ("", _text(f"Questions for an expert, on {found}. Looking alike is not being related.", "bold"))
    for one in scores.misplaced[:most_misplaced]:
        yield _indented(f"{one} (strength {one.strength:.2f})")
        if one.examples:
            yield _indented(f"  See {', '.join(one.examples[:2])}", "dim")


def _glossary(terms: Iterable[tuple[str, str]]) -> Iterator[RenderableType]:
    for term, meaning in terms:
        yield _text(f"{term:<20}{meaning}.", "dim")
    yield _text(_KIN, "dim")


def _metrics(title: str, metrics: Iterable[Metric], scores: Scores) -> Iterator[RenderableType]:
    row = "{:<22}{:>7}{:>19}{:>9}   {}".format
    yield from ("", _text(row(title, "Value", "95% interval", "Chance", "Better"), "bold"))
    for metric in metrics:
        value, chance = _number(scores[metric.key], absent="none"), _number(scores.chance(metric.key), absent="")
        interval = " to ".join(map(_number, scores.interval(metric.key) or ()))
        yield _text(row(metric.title, value, interval, chance, metric.better or "(a check)"))
        yield _indented(f"{metric.meaning}.", "dim")
        if scores[metric.key] is None:
            yield _indented(f"None, because {scores.reasons[metric.key]}.")


def _other_metrics(scores: Scores) -> Iterator[RenderableType]:
    others = [metric for metric in scores.metrics if not metric.core and metric.member is None]
    given = [metric for metric in others if scores[metric.key] is not None and metric.group != "Ontology"]
    if new_kinds := [metric for metric in given if metric.group == "New kinds"]:
        yield from _metrics("New kinds", new_kinds, scores)
    if given := [metric for metric in given if metric not in new_kinds]:
        yield from _metrics("Other metrics", given, scores)
    lacking = defaultdict(list)
    for metric in others:
        if scores[metric.key] is None:
            lacking[scores.reasons[metric.key]].append(metric.title)
    if lacking:
        yield from ("", _text("Other metrics that this input cannot support", "bold"))
    for reason, titles in lacking.items():
        yield _indented(f"{', '.join(titles)}: {reason}.")


def _series(scores: Scores) -> Iterator[RenderableType]:
    """A small table for each group of series, with a line for each level, top concept or guarantee."""
    groups: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for metric in scores.metrics:
        if metric.member is not None:
            groups[metric.group][str(metric.member)][metric.heading] = _number(scores[metric.key])
    for group, members in groups.items():
        headings = list(dict.fromkeys(heading for cells in members.values() for heading in cells))
        lines = _table(group, (f"  {heading}" for heading in headings))
        for member, cells in members.items():
            lines.add_row(_text(member), *(cells.get(heading, "-") for heading in headings))
        yield from ("", lines)


def _disagreements(scores: Scores) -> Iterator[RenderableType]:
    if weakest := scores.weakest_concepts(WORST):
        yield from ("", _text("Concepts that need attention", "bold"), _concept_table(weakest, nested=False))
    if scores.violations:
        found = plural(len(scores.violations), "class")
        yield from ("", _text(f"Worst violations ({found} with a cousin nearer than a sibling)", "bold"))
    for worst in scores.violations[:WORST]:
        yield _indented(
            f"{worst.concept} is nearer its cousin {worst.cousin} than its sibling {worst.brother}, "
            f"{worst.share:.0%} of the time."
        )


def _filled_columns(rows: Sequence[ConceptScores]) -> list[str]:
    return [key for key in _CONCEPT_COLUMNS if any(getattr(row, key) is not None for row in rows)]


def _concept_table(rows: Sequence[ConceptScores], *, nested: bool) -> Table:
    left_out = () if nested else ("f1", "average_precision")  # to leave the names room
    keys = [key for key in _filled_columns(rows) if key not in left_out]
    predicted = "accuracy" in keys
    concepts = _table("Concept", ["Samples", *(_CONCEPT_COLUMNS[key][0] for key in keys)])
    concepts.add_column("Mistaken for" if predicted else "Nearest class", overflow="fold")
    for row in rows:
        name = Padding.indent(_text(row.name), min(row.depth - 1, _DEEPEST_INDENT) if nested else 0)
        other = _text((row.mistaken_for if predicted else row.nearest) or "")
        concepts.add_row(name, f"{row.images:,}", *(_number(getattr(row, key), digits=2) for key in keys), other)
    return concepts


def _cell(group: Group, key: str) -> str:
    spread = group.spread(key)
    return _number(group.mean(key)) + ("" if spread is None else f"\n±{_number(spread)}")


def _description(group: Group) -> Iterator[RenderableType]:
    yield from ("", _text(group.name, "bold"))
    yield _indented(", ".join(str(run.folder) for run in group.runs) or _BASELINE)
    if group.settings:
        yield _indented(", ".join(f"{key}={value}" for key, value in group.settings.items()))
    for key in group.scores[0]:
        if group.mean(key) is None:
            yield _indented(f"{METRICS[key].title}: none, because {group.scores[0].reasons[key]}.")
    yield from map(_indented, group.scores[0].remarks())


def _text(words: str, style: str = "") -> Text:
    """Names come from users' files, so neither rich's markup nor the terminal's escape codes may act."""
    return Text(printable(words), style)


def _indented(words: str, style: str = "") -> Padding:
    return Padding.indent(_text(words, style), 2)


def _number(value: float | None, *, digits: int = 3, absent: str = "-") -> str:
    return absent if value is None else f"{value:z.{digits}f}"


def _table(names: str, numbers: Iterable[str]) -> Table:
    """With these headings. A long name goes on in the next line, so that no number is ever cut."""
    made = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False)
    made.add_column(names, overflow="fold")
    for heading in numbers:
        made.add_column(heading, justify="right", no_wrap=True)
    return made


def _show(parts: Iterable[RenderableType]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for part in parts:
        console.print(part)
