"""The model's side of a review, on a thread of its own: answering new rows, ordering them, and learning."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from threading import Event, Thread

import numpy as np

from hastcw.data.samples import Samples
from hastcw.encoders.encoder import ArrayEncoder
from hastcw.errors import HastcwError
from hastcw.labels.predictions import Predictions
from hastcw.model.acceptance import Acceptance
from hastcw.model.answer_table import CHECKS, AnswerTable
from hastcw.model.answers import Prediction, answer_batches
from hastcw.model.question import Question
from hastcw.model.updating import check_updatable
from hastcw.review.concepts import Concepts
from hastcw.review.inputs import Inputs
from hastcw.review.remarks import collected_warnings
from hastcw.review.workspace import Workspace
from hastcw.runs.folder import WEIGHTS
from hastcw.runs.run import Run, load
from hastcw.runs.update import update

LEARNED = "learned"
"""The folder in the workspace of the run that has learned from the decisions."""
_LEAST_PIECE = {"photos": 8, "texts": 128}
_PIECES = 12
"""A piece is as large as this fraction of the rows before it, so that the pieces, and the cache's shards, are few."""
_LULL = 0.3
"""Seconds without an upload, after which the whole table is ordered."""


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's, by row. They are replaced and never changed, so a request sees them whole."""

    run: Run
    learned: Mapping[int, str]
    """The decisions that it was given."""
    by_row: Mapping[int, tuple[Prediction, AnswerTable, int]] = field(default_factory=dict)
    """With the table that it is in, and its place among that table's samples."""
    queue: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    accepted: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    drawn: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """The rows of the random sample."""
    table: AnswerTable | None = None
    """Of all the rows, once they are answered."""
    basis: tuple[int, float | None] | None = None
    """The version of the rows in the table, and the share at which they were accepted."""
    cannot_accept: str = ""

    def explain(self, row: int) -> tuple[Predictions, Prediction]:
        """The row alone, with all its probabilities and its evidence. Those of every row would not fit in memory."""
        (_, table, place), model = self.by_row[row], self.run.fitted
        samples = table.sheet.samples.take([place])
        if samples.kind != "arrays" and not self.run.config.trains_backbone:
            samples = Samples.to_predict(table.features[[place]], samples.ids)
            model = replace(model, encoder=ArrayEncoder(table.features.shape[1]))
        ((_, predictions, (answer,)),) = answer_batches(model, samples, self._question)
        return predictions, answer

    @cached_property
    def new_groups(self) -> Counter[int | None]:
        """The sizes of the groups of novel rows that resemble each other."""
        return (
            Counter(one.new_group for one in self.table.answers if one and one.new_group) if self.table else Counter()
        )

    @cached_property
    def _question(self) -> Question:
        with collected_warnings():  # The card says so itself if the model is not calibrated.
            return Question.of(self.run.fitted, evidence=self.run.fitted.summary.method.classifier == "evidence")


class Answerer:
    """`answers`, `fault` and `is_learning` change only under the workspace's lock."""

    def __init__(self, workspace: Workspace, run: Run, inputs: Inputs, concepts: Concepts) -> None:
        self._workspace, self._first_run, self._inputs, self._concepts = workspace, run, inputs, concepts
        self.answers = self._resumed() or Answers(run, {})
        self.fault, self.is_learning, self._is_stuck, self._is_closed = "", False, False, False
        self.cannot_learn = _why_not_learn(run)
        self._news, self._thread = Event(), Thread(target=self._work, name="hastcw-answers", daemon=True)
        self._news.set()
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return self.answers.basis == self._basis

    @property
    def work(self) -> str | None:
        if self.is_learning:
            return "learning"
        has_inputs = len(self._workspace.rows) > len(self._workspace.unreadable)
        return "answering" if has_inputs and not self.is_current and not self._is_stuck else None

    def wake(self) -> None:
        self.fault, self._is_stuck = "", False
        self._news.set()

    def learn(self) -> None:
        if self.cannot_learn:
            raise HastcwError(self.cannot_learn)
        if self.work or not self.is_current:
            raise HastcwError("The model can learn once it has answered every row.")
        self.is_learning = True
        self._workspace.version += 1
        self.wake()

    def close(self) -> None:
        self._is_closed = True
        self._news.set()
        self._thread.join()

    @property
    def _basis(self) -> tuple[int, float | None]:
        return self._workspace.rows_version, self._workspace.settings["accept"]

    def _resumed(self) -> Answers | None:
        """None if a kill came while it was being saved, or it grew from another run. The decisions are still there."""
        if (record := self._workspace.settings.get(LEARNED)) and record["from"] == fingerprint(self._first_run):
            with suppress(HastcwError):
                run = load(self._workspace.folder / LEARNED, device=self._first_run.device)
                return Answers(run, dict(record["labels"])) if fingerprint(run) == record["model"] else None
        return None

    def _work(self) -> None:
        while self._news.wait() and not self._is_closed:
            self._news.clear()
            while not self._is_closed and (step := self._next_step()):
                try:
                    with collected_warnings():  # They are for the command line, and the page has its own words.
                        step()
                except Exception as fault:
                    if not isinstance(fault, HastcwError | OSError):
                        logging.getLogger(__name__).exception("The model failed.")
                    with self._workspace.lock:
                        self.fault = f"The model could not {'learn' if step == self._learn else 'answer'}. {fault}"
                        self._is_stuck, self.is_learning = step != self._learn, False
                        self._workspace.version += 1

    def _next_step(self) -> Callable[[], None] | None:
        with self._workspace.lock:
            if self.work != "answering":
                return self._learn if self.work else None
            answered, takes = self.answers.by_row, self._first_run.record.takes
            rows = self._workspace.rows
            pending = [number for number, row in enumerate(rows) if not row.problem and number not in answered]
        if pending and takes in _LEAST_PIECE:
            return partial(self._answer, pending[: max(_LEAST_PIECE[takes], len(answered) // _PIECES)])
        return self._order

    def _answer(self, rows: list[int]) -> None:
        """Until all are answered, the least probable come first."""
        answers = self.answers
        by_row = {**answers.by_row, **_by_row(answers.run.table(self._inputs.sheet(rows)), rows)}
        queue = np.array(sorted(by_row, key=lambda row: by_row[row][0].probability or 0))
        self._publish(Answers(answers.run, answers.learned, by_row, queue, answers.accepted))

    def _order(self) -> None:
        if self._news.wait(_LULL):
            self._news.clear()
        else:
            self._publish(self._whole(self.answers.run, self.answers.learned))

    def _whole(self, run: Run, learned: Mapping[int, str]) -> Answers:
        """Only the learned labels go in, so that the sample stays the same while it is checked, and after a restart."""
        _, share = basis = self._basis
        sheet = self._inputs.sheet()
        sheet = replace(sheet, labels=[learned.get(row, "") for row in range(len(sheet.cells))])
        try:
            table = run.table(sheet, accept=share, check=None if share else CHECKS)
            cannot_accept = _why_not_accept(run, share) if share else ""
        except HastcwError as fault:
            table, cannot_accept = run.table(sheet, check=CHECKS), str(fault)
        rows, accepted = np.array(sheet.readable), np.flatnonzero(table.accepted or [])
        queue, drawn = rows[np.argsort(np.array(table.review)[rows])], np.flatnonzero([*map(bool, table.check)])
        by_row = _by_row(table, sheet.readable)
        return Answers(run, learned, by_row, queue, accepted, drawn, table, basis, cannot_accept)

    def _learn(self) -> None:
        """Always from the first run and all the decisions, so that one which was undone leaves no trace."""
        workspace, answers, run = self._workspace, self.answers, self._first_run
        assert answers.table is not None
        with workspace.lock:
            labels, random_rows = workspace.labels.copy(), set(workspace.settings.get("random_rows", ()))
        # A finished draw from the whole table calibrates this model and every later one.
        if not len(answers.accepted) and labels.keys() >= set(answers.drawn.tolist()):
            random_rows.update(answers.drawn.tolist())
        usable = set(filter(self._concepts.can_be_learned, set(labels.values())))
        rows = range(len(answers.table))
        taught = [labels[row] if labels.get(row) in usable and row in answers.by_row else "" for row in rows]
        if any(taught):
            table = replace(answers.table, labels=taught, accepted=None, check=[row in random_rows for row in rows])
            run = update(run, table, out=workspace.folder / LEARNED, overwrite=True)
        record = {"from": fingerprint(self._first_run), "model": fingerprint(run), "labels": [*labels.items()]}
        whole = self._whole(run, labels)
        with workspace.lock:
            workspace.set(learned=record, random_rows=sorted(random_rows))
            self.answers, self.is_learning = whole, False

    def _publish(self, answers: Answers) -> None:
        with self._workspace.lock:
            self.answers = answers
            self._workspace.version += 1


def fingerprint(run: Run) -> str:
    return run.record.files[WEIGHTS]


def _by_row(table: AnswerTable, rows: Sequence[int]) -> dict[int, tuple[Prediction, AnswerTable, int]]:
    pairs = zip(rows, filter(None, table.answers), strict=True)
    return {row: (answer, table, place) for place, (row, answer) in enumerate(pairs)}


def _why_not_learn(run: Run) -> str:
    try:
        check_updatable(run.record, run.training_data)
    except HastcwError:
        return "This model cannot learn here. Send the finished table to whoever trained it."
    return ""


def _why_not_accept(run: Run, share: float) -> str:
    if (lacking := Acceptance.of(run.fitted.calibration, share).lacking()) == 0:
        return ""
    if lacking is None:
        return "None is accepted: even the model's surest answers are right less often than that. Ask for less."
    return (
        f"None is accepted yet: to promise that, the model needs about {lacking:,} more rows that were checked at "
        "random. Check the sample below, and then let it learn from your decisions."
    )
