"""A model's answers and its evidence by feature as data frames, with the index of the data that they are of."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from hastcw.data.samples import Samples
from hastcw.errors import HastcwError
from hastcw.labels.costs import position_of
from hastcw.model.answer_table import level_count, level_names
from hastcw.model.answers import Prediction, answer_batches
from hastcw.model.by_feature import ByFeature
from hastcw.model.fitted import Fitted
from hastcw.model.question import Question

BASELINE = "(baseline)"


def answer_frame(model: Fitted, samples: Samples, question: Question, data: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each input, and the latents."""
    levels = level_count(model)
    rows, z = [], np.empty((len(samples), model.head.dimensions), np.float32)
    for part, batch, answers in answer_batches(model, samples, question):
        z[part] = batch.z
        rows += [_row(one, levels) for one in answers]
    names = ["name", "predicted", *(f"level_{level + 1}" for level in range(levels))]
    kinds = dict.fromkeys(names, "category") | {
        "probability": float,
        "familiarity": float,
        "unfamiliar": bool,
        "unseen": bool,
        "novelty": float,
        "new_under": "category",
    }
    frame = pd.DataFrame(rows, _index(data, samples), list(kinds)).astype(kinds)
    frame = frame if model.calibration and model.calibration.novelty else frame.drop(columns=["novelty", "new_under"])
    return frame if model.calibration else frame.drop(columns=["familiarity", "unfamiliar"]), z


def evidence_frame(model: Fitted, samples: Samples, concept: str | None, data: Any) -> pd.DataFrame:
    by_feature, space = ByFeature.needed(model), model.head.space
    if concept is None:
        weights = np.vstack([batch.asserted(batch.likeliest()) for batch in model.infer(samples)])
    else:
        weights = np.arange(len(space.tree))[None] == position_of(concept, space.tree)
    parts = by_feature.parts(by_feature.encoder.values(samples), weights[:, space.first_axis :].astype(float))
    return pd.DataFrame(np.column_stack(parts), _index(data, samples), [*by_feature.names, BASELINE])


def marker_frame(model: Fitted, concept: str) -> pd.DataFrame:
    ByFeature.needed(model)
    at = position_of(concept, model.tree)
    if (markers := model.summary.markers.get(model.tree.ids[at])) is None:
        raise HastcwError(f"{model.tree.names[at]} has no markers, since no training sample is under it, or all are.")
    return pd.DataFrame(map(asdict, markers), columns=["feature", "evidence", "high"]).set_index("feature")


def _row(answer: Prediction, levels: int) -> tuple:
    return (
        answer.name,
        answer.predicted,
        *level_names(answer, levels),
        answer.probability,
        answer.familiarity,
        answer.unfamiliar,
        answer.unseen,
        answer.novelty,
        answer.new_under and answer.new_under.name,
    )


def _index(data: Any, samples: Samples) -> pd.Index:
    index = getattr(data, "obs", data).index if hasattr(data, "obs") or hasattr(data, "iloc") else ()
    return index if len(index) == len(samples) else pd.Index(samples.ids)
