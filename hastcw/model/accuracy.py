"""How accurate a finished table is, from a random sample of the rows that were taken unchecked."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from hastcw.errors import HastcwError, plural
from hastcw.graph.tree import ConceptTree
from hastcw.model.reviewed import Reviewed
from hastcw.model.typed_labels import Ontology, labelled_concepts

LEVEL = 0.95


@dataclass(frozen=True)
class Accuracy:
    """Of the finished rows: the reviewer's labels, which are taken to be right, and the answers that were accepted."""

    value: float
    low: float
    high: float
    """The ends of a 95% confidence interval."""
    rows: int
    """That are finished."""
    reviewed: int
    """The rows that have a label, the checked ones among them."""
    checked: int
    wrong: int
    """The checked rows whose answers were."""
    unchecked: int
    """The rows that were drawn and have no label, or too coarse a one to tell. The interval allows for any outcome."""
    unfinished: int
    """The rows with neither a label nor an accepted answer, which the figures leave out."""

    def __str__(self) -> str:
        """For a paper. The interval is rounded outwards."""
        if self.reviewed == self.rows:
            text = f"All {plural(self.rows, 'finished row')} were labelled by a reviewer, and none by the model."
        else:
            low, high = math.floor(1000 * self.low + 1e-9) / 10, math.ceil(1000 * self.high - 1e-9) / 10
            text = (
                f"Of {plural(self.rows, 'row')}, a reviewer labelled {self.reviewed:,} and the model the other "
                f"{self.rows - self.reviewed:,}. In a random sample of {self.checked:,} of the model's answers, the "
                f"reviewer corrected {self.wrong:,}. Taking the reviewer's labels as correct, the estimated accuracy "
                f"of the {self.rows:,} rows is {self.value:.1%} ({LEVEL:.0%} CI {low:.1f}% to {high:.1f}%)."
            )
        if self.unchecked and self.reviewed < self.rows:
            text += f" The interval allows for any outcome in {plural(self.unchecked, 'more row')} left unchecked."
        if self.unfinished:
            text += f" This excludes {plural(self.unfinished, 'row')} with neither a label nor an accepted answer."
        return text


def table_accuracy(reviewed: Reviewed, tree: ConceptTree, ontology: Ontology) -> Accuracy:
    """The sample estimates how many mistakes the rows had from which it was drawn. Those since corrected are none."""
    tree, concepts = labelled_concepts(reviewed, tree, ontology)
    population = [row for row, drawn in enumerate(reviewed.check) if drawn is not None]
    drawn = [row for row in population if reviewed.check[row]]
    verdicts = {row: _is_right(reviewed.predicted[row], concepts[row], tree) for row in population if row in concepts}
    checks = [verdicts[row] for row in drawn if verdicts.get(row) is not None]
    if not checks:
        cause = (
            f"none of its {len(drawn):,} rows that are marked in `check` has a label. Fill those in"
            if drawn
            else "no row is marked in `check`. Write it with --accept or --check, and label the rows that are drawn"
        )
        raise HastcwError(f"The accuracy of {reviewed.table.source} cannot be estimated: {cause}.")
    left, wrong, undone = len(population) - len(verdicts), checks.count(False), len(drawn) - len(checks)
    corrected = [*verdicts.values()].count(False)
    mistakes = (
        len(population) * wrong / len(checks),
        mistakes_interval(wrong + undone, len(drawn), len(population))[1],
        mistakes_interval(wrong, len(drawn), len(population))[0],
    )
    rows = len(concepts) + left
    value, low, high = (1 - min(max(count - corrected, 0), left) / rows for count in mistakes)
    return Accuracy(value, low, high, rows, len(concepts), len(checks), wrong, undone, len(reviewed.labels) - rows)


def mistakes_interval(wrong: int, drawn: int, population: int) -> tuple[int, int]:
    """The numbers of mistakes in the population that a mid-P hypergeometric test does not reject.

    >>> mistakes_interval(3, 10, 10)
    (3, 3)
    """
    from scipy.stats import hypergeom

    def below(mistakes: int) -> float:
        return hypergeom.pmf(np.arange(wrong + 1), population, mistakes, drawn) @ np.append(np.ones(wrong), 0.5)

    possible, tail = range(wrong, population - drawn + wrong + 1), (1 - LEVEL) / 2
    first = bisect_left(possible, True, key=lambda mistakes: below(mistakes) <= 1 - tail)
    last = bisect_left(possible, True, key=lambda mistakes: below(mistakes) < tail) - 1
    return possible[first], possible[last]


def _is_right(predicted: str, label: tuple[str, ...], tree: ConceptTree) -> bool | None:
    """None if the label is too coarse to tell. An answer that backed off to a concept above the label is right."""
    answer = tree.concepts_in(predicted)
    if answer is None:
        raise HastcwError(f"The answer {predicted!r} is no concept of this run. Give the run that wrote the table.")
    if set(answer) == set(label) or tree.combinations or not answer:
        return set(answer) == set(label)
    if len(answer) == 1 and answer[0] in tree.classes and label[0] in tree.classes:
        return False
    ours, (theirs,) = ([tree.ids.index(id_) for id_ in ids] for ids in (answer, label))
    if set(ours) <= set(tree.membership.concepts_of(theirs).tolist()):
        return True
    together = tree.membership.matrix[:, [*ours, theirs]].toarray().all(1)
    return None if label[0] not in tree.classes and together.any() else False
