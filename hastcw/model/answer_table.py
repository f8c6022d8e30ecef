"""The user's own table with a model's answers in it: which rows may be taken unchecked, and which to review first."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hastcw.data.columns import ColumnSpecs
from hastcw.data.sheet import Sheet, read_sheet
from hastcw.encoders.encoder import ArrayEncoder, kind_of
from hastcw.errors import HastcwError, plural, warn
from hastcw.formats.added_columns import AS_TEXT, IN_FULL, spare_codes, with_added
from hastcw.graph.names import fold
from hastcw.model.acceptance import Acceptance
from hastcw.model.answers import Prediction, answer_batches, with_new_groups
from hastcw.model.fitted import Fitted
from hastcw.model.kept_features import keep_features
from hastcw.model.question import Question, check_overlap
from hastcw.model.review_order import at_their_own_share, review_order
from hastcw.model.training_data import sample_digests
from hastcw.outputs import csv_lines, output_file, replacing

CHECKS, _MOST_CHECKS = 100, 1000
MOST_ROWS, MOST_NUMBERS = 1_000_000, 2**28
"""Of a table, and of its features, which are all in memory."""
_READ_BACK = "predicted", "label"


@dataclass(eq=False, repr=False)
class AnswerTable:
    """Each list has an entry for each input, in order. Reviewing a row is filling in its entry in `labels`."""

    sheet: Sheet
    answers: list[Prediction | None]
    """None where the input cannot be read."""
    labels: list[str]
    review: list[int]
    """Ranks from 1. The rows that had a label come last, and those with a problem just before them."""
    accepted: list[bool] | None
    """None unless a share was asked for."""
    check: list[bool | None]
    """True where a row was drawn at random to be checked, and None where it could not have been."""
    levels: int
    """Of the tree."""
    features: np.ndarray
    """(readable rows, width)"""
    feature_keys: list[str] | None = None
    """Where the rows' features are kept, if the table cannot hold the inputs."""

    def __len__(self) -> int:
        return len(self.answers)

    def __repr__(self) -> str:
        return f"<AnswerTable: {self}>"

    def __str__(self) -> str:
        counts = {
            "accepted": sum(self.accepted or ()),
            "to check": sum(bool(drawn and not label) for drawn, label in zip(self.check, self.labels, strict=True)),
            "labelled": sum(map(bool, self.labels)),
            "unreadable": self.answers.count(None),
        }
        return ", ".join([plural(len(self), "row"), *(f"{count:,} {kind}" for kind, count in counts.items() if count)])

    def to_frame(self) -> Any:
        """A data frame. One that was given keeps its index and its columns' types."""
        import pandas as pd

        header, columns = self._columns(spares=False)
        frame, given = pd.DataFrame(dict(enumerate(columns))), self.sheet.frame
        if given is not None:
            frame.index = given.index
            for at, heading in enumerate(self.sheet.header):
                if fold(heading) != "label" and heading in given.columns and given[heading].ndim == 1:
                    frame[at] = given[heading].array
        return frame.set_axis(header, axis=1)

    def to_csv(self) -> str:
        """The file's text. Excel needs it encoded as `utf-8-sig`."""
        header, columns = self._columns(spares=True)
        return csv_lines([header, *zip(*columns, strict=True)])

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """As CSV, which `update`, `accuracy`, `train` and `predict` read back."""
        with replacing(output_file(path, [".csv"], overwrite=overwrite)) as scratch:
            scratch.write_text(self.to_csv(), encoding="utf-8-sig", newline="")

    def _columns(self, *, spares: bool) -> tuple[list[str], list[Sequence[object]]]:
        sheet, added = self.sheet, self._added()
        header, own = list(sheet.header), [list(column) for column in zip(*sheet.cells, strict=True)]
        if "label" in (names := [*map(fold, header)]):
            written = zip(own[names.index("label")], self.labels, strict=True)
            own[names.index("label")] = [cell if cell.strip() == label else label for cell, label in written]
        else:
            added["label"] = self.labels
        if sheet.paths and own[header.index(sheet.paths)] != sheet.inputs:
            added[sheet.paths + IN_FULL] = [one and one.image for one in self.answers]
        headings, columns = with_added(header, sheet.cells, added)
        read_back = [*header, *(heading for heading, name in zip(headings, added, strict=False) if name in _READ_BACK)]
        header, columns = header + headings, [*own, *columns]
        for heading, column in zip(header[:], columns[:], strict=True) if spares else ():
            if read_back.count(heading) == 1 and fold(heading) and (codes := spare_codes(heading, column)):
                header.append(heading + AS_TEXT)
                columns.append(codes)
        return header, columns

    def _added(self) -> dict[str, Sequence[object]]:
        rows = [_cells(one, self.levels) if one else {} for one in self.answers]
        names = next(filter(None, rows))
        added: dict[str, Sequence[object]] = {name: [row.get(name) for row in rows] for name in names}
        if self.feature_keys:
            added["feature_key"] = self.feature_keys
        if any(self.sheet.problems):
            added["problem"] = self.sheet.problems
        added["review"] = self.review
        if self.accepted is not None:
            added["accepted"] = [*map(int, self.accepted)]
        if True in self.check:
            added["check"] = [None if drawn is None else int(drawn) for drawn in self.check]
        return added


def _cells(answer: Prediction, levels: int) -> dict[str, object]:
    rivals = (step.name for step in answer.candidates if step.id not in {step.id for step in answer.concepts})
    return {
        "predicted": answer.predicted,
        "name": answer.name,
        "probability": None if answer.probability is None else round(answer.probability, 6),
        "runner_up": next(rivals, None),
        "unfamiliar": None if answer.unfamiliar is None else int(answer.unfamiliar),
        "novelty": None if answer.novelty is None else round(answer.novelty, 6),
        "new_under": answer.new_under.name if answer.novel and answer.new_under else None,
        "new_group": answer.new_group,
        **{f"level_{level}": name for level, name in enumerate(level_names(answer, levels), 1)},
    }


def level_names(answer: Prediction, levels: int) -> list[str | None]:
    """A path that ends early repeats its last name, so that every level can colour a plot or group a table."""
    path: list[str | None] = [step.name for step in answer.path] or [answer.name]
    return (path + path[-1:] * levels)[:levels]


def level_count(model: Fitted) -> int:
    return max(len(model.tree.lineage(id_)) for id_ in model.tree.classes)


def answer_table(
    model: Fitted, data: Any, columns: ColumnSpecs | None, accept: float | None, check: int | None, **options: Any
) -> AnswerTable:
    """As `Run.table`."""
    _check_request(model, accept, check, options)
    question, sheet = Question.of(model, **options), _sheet(model, data, columns)
    if accept is not None:
        check_overlap(model, sheet.samples)
    answers, confidences, features = _answered(model, sheet, question)
    rows, labels = np.array(sheet.readable), list(data.labels if isinstance(data, AnswerTable) else sheet.labels)
    is_strange = np.array([bool(one.unfamiliar or one.novel) for one in answers])
    is_open = np.array([not label for label in labels])

    queue = np.append(rows[_queue(answers, confidences, features)], np.setdiff1d(np.arange(len(labels)), rows))
    review = np.argsort(queue[np.argsort(~is_open[queue], kind="stable")]) + 1

    accepted, checks = np.zeros(len(labels), bool), check or 0
    if accept is not None:
        acceptance = Acceptance.of(model.calibration, accept)
        accepted[rows[~is_strange]] = acceptance.accepted(confidences[~is_strange])
        checks = _advised_checks(acceptance, check)
    # A draw that may calibrate takes labelled rows too, since those that a review has left are the easy ones.
    eligible = np.flatnonzero(accepted & is_open) if accepted.any() else rows

    by_row = dict(zip(rows.tolist(), answers, strict=True))
    return AnswerTable(
        sheet,
        [by_row.get(row) for row in range(len(labels))],
        labels,
        review.tolist(),
        None if accept is None else accepted.tolist(),
        _drawn(eligible, checks, len(labels), confidences),
        level_count(model),
        features,
        None if sheet.holds_inputs else _keys(model, sheet, features),
    )


def _check_request(model: Fitted, accept: float | None, check: int | None, options: dict[str, Any]) -> None:
    if check is not None and check < 0:
        raise HastcwError(f"--check is {check}. Give the number of rows to draw for checking, such as {CHECKS}.")
    if accept is None:
        return
    if not 0 < accept < 1:
        raise HastcwError(f"--accept is {accept}. Give a share above 0 and below 1, such as 0.9.")
    if rules := [name for name, value in options.items() if value and name not in ("evidence", "nearest")]:
        flag = rules[0].replace("_", "-")
        raise HastcwError(f"--accept was calibrated on the likeliest answers, so it would not hold with --{flag}.")
    if model.calibration and not len(model.calibration.right):
        raise HastcwError(
            "--accept needs answers that were held out apart from the test split, and this run keeps none. "
            "Train it again, with the method prior or with a validation split."
        )


def _sheet(model: Fitted, data: Any, columns: ColumnSpecs | None) -> Sheet:
    encoder = model.encoder
    if isinstance(data, AnswerTable | Sheet):
        sheet = data.sheet if isinstance(data, AnswerTable) else data
    else:
        tones = None if encoder.backbone is None else encoder.backbone.preprocessing.tones
        sheet = read_sheet(data, kind_of(encoder.recipe), encoder.columns(columns), tones)
    if not sheet.samples:
        raise HastcwError(f"None of the inputs can be read. The first: {sheet.problems[0]}")
    if len(sheet.cells) > MOST_ROWS:
        raise HastcwError(
            f"There are {len(sheet.cells):,} inputs, and a table holds {MOST_ROWS:,}. Give them in parts."
        )
    return replace(sheet, samples=encoder.conformed(sheet.samples))


def _answered(model: Fitted, sheet: Sheet, question: Question) -> tuple[list[Prediction], np.ndarray, np.ndarray]:
    """The answers, the probability that the likeliest one is exactly right, and the features."""
    samples = sheet.samples
    if samples.kind != "arrays" and sheet.holds_inputs and not model.summary.config.trains_backbone:
        samples = replace(samples, inputs=model.encoder.encode(samples)[:])  # through the cache, where `update` looks
        model = replace(model, encoder=ArrayEncoder(samples.rows.shape[1]))
    answers, confidences, features = [], [], []
    for _, batch, some in answer_batches(model, samples, question):
        if len(samples) * batch.features.shape[1] > MOST_NUMBERS:
            most = MOST_NUMBERS // batch.features.shape[1]
            raise HastcwError(
                f"There are {len(samples):,} inputs, and this model's table holds {most:,}. Give them in parts."
            )
        known = batch.given(question.present, question.absent)
        answers += some
        confidences.append(known.set_probabilities(known.likeliest()))
        features.append(batch.features)
    rows = np.vstack(features, dtype=np.float32)
    return with_new_groups(model, answers, rows[[one.novel for one in answers]]), np.hstack(confidences), rows


def _queue(answers: list[Prediction], confidences: np.ndarray, features: np.ndarray) -> np.ndarray:
    """An answer is wrong, too, if the input is of a class that the model lacks."""
    novelty = np.array([bool(one.unfamiliar) / 2 if one.novelty is None else one.novelty for one in answers])
    kinds = np.unique([one.candidates[0].id for one in answers], return_inverse=True)[1]
    groups = np.array([one.new_group or 0 for one in answers])
    return review_order(1 - confidences * (1 - at_their_own_share(novelty)), features, np.where(groups, -groups, kinds))


def _advised_checks(acceptance: Acceptance, check: int | None) -> int:
    """If the labels are too few to accept any row, then the rows to check are to make up for them."""
    if (lacking := acceptance.lacking()) != 0:
        held_out = plural(len(acceptance.right), "held-out answer")
        if lacking is None:
            cause = f"even the surest of the run's {held_out} are right less often. Ask for less, or review more rows"
        else:
            cause = (
                f"the run has {held_out}, and needs {'about' if len(acceptance.right) else 'at least'} "
                f"{lacking:,} more labels. Label the rows that are marked in `check`"
            )
        warn(f"No row is accepted at {acceptance.share:g}: {cause}, then run `hastcw update`.")
    return min(max(lacking or 0, CHECKS), _MOST_CHECKS) if check is None else check


def _drawn(eligible: np.ndarray, count: int, rows: int, confidences: np.ndarray) -> list[bool | None]:
    """The answers are the seed. A model that has learned the rows of one draw must not be checked on them again."""
    seed = int.from_bytes(hashlib.sha256(confidences.round(2).tobytes()).digest())
    shuffled = np.random.default_rng(seed).permutation(eligible if count else eligible[:0]).tolist()
    drawn = {row: turn < count for turn, row in enumerate(shuffled)}
    return [drawn.get(row) for row in range(rows)]


def _keys(model: Fitted, sheet: Sheet, features: np.ndarray) -> list[str]:
    digests = sample_digests(sheet.samples, model.encoder)
    keys = dict(zip(sheet.readable, keep_features(features, digests, model.encoder), strict=True))
    return [keys.get(row, "") for row in range(len(sheet.cells))]
