"""A review in progress: where each row stands, which comes next, and what a decision changes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

from hastcw.data.columns import Columns
from hastcw.errors import HastcwError
from hastcw.graph.tree import JOINER, NO_CONCEPT
from hastcw.model.accuracy import table_accuracy
from hastcw.model.answer_table import AnswerTable
from hastcw.model.reviewed import Reviewed
from hastcw.review.answering import Answerer, fingerprint
from hastcw.review.cards import card
from hastcw.review.concepts import Concepts
from hastcw.review.inputs import Inputs
from hastcw.review.remarks import collectable_warnings
from hastcw.review.workspace import Workspace
from hastcw.runs.run import Run

PAGE = 50
FINAL = "final_name"
"""The heading of each row's label in words, or else its answer. A label may be an id that says nothing."""
Status = IntEnum("Status", ["pending", "waiting", "skipped", "accepted", "decided", "unreadable"], start=0)


@contextmanager
def opened(run: Run, folder: Path) -> Iterator["Review"]:
    """The review in a workspace, which is made if there is none."""
    if (folder := folder.expanduser().resolve()).is_relative_to(run.folder.resolve()):
        raise HastcwError(f"{folder} is inside the run, which may be sent on to others. Give another --workspace.")
    if run.folder.resolve().is_relative_to(folder):
        raise HastcwError(f"{run.folder} is inside the workspace. Serve the first run, or give another --workspace.")
    with closing(Workspace(folder, run.record.takes)) as workspace, collectable_warnings():
        review = Review(run, workspace)
        with closing(review.answerer):
            yield review


class Review:
    """Its methods are called under the workspace's lock."""

    def __init__(self, run: Run, workspace: Workspace) -> None:
        self.run, self.workspace, self.concepts = run, workspace, Concepts(run)
        self.concepts.use(workspace.labels.values())
        self.inputs = Inputs(workspace, run, self.concepts)
        self.answerer = Answerer(workspace, run, self.inputs, self.concepts)

    def summary(self) -> dict[str, Any]:
        workspace, answerer, answers = self.workspace, self.answerer, self.answerer.answers
        counts = np.bincount(self._statuses(), minlength=len(Status)).tolist()
        return {status.name: counts[status] for status in Status} | {
            "version": workspace.version,
            "rows": len(workspace.rows),
            "model": fingerprint(answers.run),
            "multi_label": self.concepts.multi_label,
            "work": answerer.work,
            "fault": answerer.fault,
            "last": workspace.decisions[-1].id if workspace.decisions else None,
            "unlearned": len({row for row, _ in workspace.labels.items() ^ answers.learned.items()}),
            "cannot_learn": answerer.cannot_learn,
            "accept": workspace.settings["accept"],
            "cannot_accept": answers.cannot_accept,
            "check": {"size": len(answers.drawn), "done": len(answers.drawn) - len(self._unchecked())},
        }

    def card(self, row: int) -> dict[str, Any]:
        if row not in self.answerer.answers.by_row:
            raise HastcwError(f"Row {row + 1:,} has no answer to review.")
        return card(row, self.workspace, self.answerer.answers, self.concepts)

    def next_card(self, *, checking: bool) -> dict[str, Any] | None:
        queue = self.answerer.answers.queue
        rows = self._unchecked() if checking else queue[self._statuses()[queue] == Status.waiting]
        return self.card(int(rows[0])) if len(rows) else None

    def decide(self, row: int, labels: list[str] | None, replaces: int | None, *, checking: bool) -> dict[str, Any]:
        """No `labels` skips the row. `replaces` is its last decision as the page knows it, which may be out of date."""
        workspace, concepts = self.workspace, self.concepts
        if row not in self.answerer.answers.by_row or replaces != workspace.latest.get(row):
            return self._reply(
                "Not saved: this row was changed in another tab. Here it is as it stands.", self.card(row)
            )
        title = _short(workspace.rows[row].title)
        if labels is None:
            workspace.decide(row, "")
            return self._reply(f"Skipped: {title}", self.next_card(checking=checking))
        if len(labels) != 1 and not concepts.multi_label:
            raise HastcwError("This model gives each row one label. Choose one.")
        workspace.decide(row, label := concepts.label(*concepts.read(JOINER.join(labels) or NO_CONCEPT)))
        concepts.use(workspace.labels.values())
        return self._reply(f"Saved as {concepts.name(label)}: {title}", self.next_card(checking=checking))

    def undo(self, decision: int) -> dict[str, Any]:
        workspace = self.workspace
        if not workspace.decisions or workspace.decisions[-1].id != decision:
            raise HastcwError("Nothing was undone: another tab has just changed the last decision.")
        undone = workspace.undo()
        self.concepts.use(workspace.labels.values())
        was = self.concepts.name(undone.label) if undone.label else "skipped"
        is_answered = undone.row in self.answerer.answers.by_row
        return self._reply(f"Undone. It was {was}.", self.card(undone.row) if is_answered else None)

    def accept(self, share: float | None) -> None:
        self.workspace.set(accept=share)
        self.answerer.wake()

    def note_inputs(self) -> None:
        self.concepts.use(self.workspace.labels.values())
        self.answerer.wake()

    def rows(self, show: str, find: str, page: int) -> dict[str, Any]:
        """`show` is a status, `newest` for the last that were dealt with, or else empty."""
        statuses, rows = self._statuses(), self.workspace.rows
        if show == "newest":
            numbers = np.flatnonzero(statuses != Status.pending)[::-1].tolist()
        else:
            numbers = np.flatnonzero(statuses == Status[show] if show else statuses >= 0).tolist()
        names = self._names()
        if find := find.strip().casefold():
            numbers = [
                one for one in numbers if find in "\n".join([*rows[one].cells, self._answer(one, names)]).casefold()
            ]
        page = min(page, max(len(numbers) - 1, 0) // PAGE)
        shown = [self._line(one, Status(statuses[one]), names) for one in numbers[page * PAGE : (page + 1) * PAGE]]
        return {"rows": shown, "page": page, "start": page * PAGE, "total": len(numbers)}

    def statement(self) -> str:
        """Of the accuracy, once the whole sample is checked. A reviewer who stopped at a good figure would bias it."""
        drawn = self.answerer.answers.drawn.tolist()
        if not self.answerer.is_current or self._unchecked() or self.workspace.labels.keys().isdisjoint(drawn):
            return ""
        reviewed = Reviewed.of(self._table(self.workspace.labels), self.run.record.takes, Columns({}))
        return str(table_accuracy(reviewed, self.answerer.answers.run.tree, self.concepts.ontology))

    def table(self) -> AnswerTable:
        """To download. A label that came with a row stays as it was written, until a decision replaces it."""
        workspace = self.workspace
        written = {number: row.written for number, row in enumerate(workspace.rows)}
        table = self._table(written | {one.row: one.label for one in workspace.decisions if one.label})
        sheet, names = table.sheet, self._names()
        at = sheet.header.index(FINAL) if FINAL in sheet.header else len(sheet.header)
        cells = [[*own[:at], self._answer(row, names), *own[at + 1 :]] for row, own in enumerate(sheet.cells)]
        return replace(
            table, sheet=replace(sheet, header=[*sheet.header[:at], FINAL, *sheet.header[at + 1 :]], cells=cells)
        )

    def _table(self, labels: dict[int, str]) -> AnswerTable:
        if (table := self.answerer.answers.table) is None or not self.answerer.is_current:
            when = "Try again when it has finished" if self.answerer.work else "It has no answers yet"
            raise HastcwError(f"The model has not answered every row. {when}.")
        return replace(table, labels=[labels.get(row, "") for row in range(len(table))])

    def _statuses(self) -> np.ndarray:
        workspace, answers = self.workspace, self.answerer.answers
        statuses = np.full(len(workspace.rows), Status.pending, np.int8)
        statuses[answers.queue] = Status.waiting
        statuses[[*workspace.latest]] = Status.skipped
        statuses[answers.accepted] = Status.accepted
        statuses[[*workspace.labels]] = Status.decided
        statuses[workspace.unreadable] = Status.unreadable
        return statuses

    def _unchecked(self) -> list[int]:
        workspace, drawn = self.workspace, self.answerer.answers.drawn.tolist()
        return [row for row in drawn if row not in workspace.labels and row not in workspace.latest]

    def _names(self) -> dict[str, str]:
        return {label: self.concepts.name(label) for label in set(self.workspace.labels.values())}

    def _answer(self, number: int, names: dict[str, str]) -> str:
        if label := self.workspace.labels.get(number):
            return names[label]
        answered = self.answerer.answers.by_row.get(number)
        return (answered and answered[0].name) or ""

    def _line(self, number: int, status: Status, names: dict[str, str]) -> dict[str, Any]:
        row, answered = self.workspace.rows[number], self.answerer.answers.by_row.get(number)
        return {
            "row": number,
            "title": _short(row.title, 200) or f"Row {number + 1:,}",
            "photo": bool(row.file and not row.problem),
            "answer": self._answer(number, names),
            "probability": answered[0].probability if answered and status != Status.decided else None,
            "problem": row.problem,
            "status": status.name,
        }

    def _reply(self, message: str, shown: dict[str, Any] | None) -> dict[str, Any]:
        return {"message": message, "card": shown, "state": self.summary()}


def _short(text: str, most: int = 80) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
