"""Evidence by feature, for a run whose features have names."""

from hastcw.explain.explanation import Bar, signed
from hastcw.explain.study import Study, legible
from hastcw.explain.style import GREY
from hastcw.model.by_feature import SHOWN, ByFeature


def marker_rows(study: Study, most: int) -> list[tuple[str, list[str], list[str]]]:
    """For each of the featured concepts: its name, and its markers that are higher and lower than in its siblings."""
    rows, markers = [], study.run.record.markers
    for concept in study.featured(most) if markers else ():
        if own := markers.get(study.tree.ids[concept], [])[:SHOWN]:
            higher, lower = ([legible(one.feature) for one in own if one.high == side] for side in (True, False))
            rows.append((study.names[concept], higher, lower))
    return rows


def feature_bars(study: Study) -> dict[int, list[Bar]]:
    """By row, what adds up to the evidence for its answer. Only the data's owner has the values, of a few samples."""
    data = study.run.training_data if study.run.record.markers else None
    if data is None or data.examples is None or data.example_values is None:
        return {}
    by_feature = ByFeature.needed(study.run.fitted)
    space = by_feature.head.space
    asserted = space.rows([study.labels_of(one) for one in study.predicted[data.examples]]).toarray()
    return {
        row: [
            *(signed(legible(one.title), one.evidence) for one in shares.largest),
            ("Other features", shares.others, GREY),
            ("Baseline", shares.baseline, GREY),
        ]
        for row, shares in zip(
            data.examples.tolist(), by_feature.shares(data.example_values, asserted[:, space.first_axis :]), strict=True
        )
    }
