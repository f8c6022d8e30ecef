"""Training curves."""

from typing import Any

import altair as alt

from hastcw.errors import HastcwError
from hastcw.explain.study import Source, Study
from hastcw.explain.style import MUTED, PALETTE, TIP, WIDTH, Chart, chart_of, constants, finished, numbered_colours
from hastcw.metrics.catalogue import METRICS
from hastcw.training.methods import METHODS

_FOLLOWED = "top1", "cpcc", "brother_cousin", "axis_auc"
_KNOWN = {
    "losses": list(dict.fromkeys(f"{term.loss} loss" for method in METHODS.values() for term in method.losses)),
    "scores": [METRICS[key].title for key in _FOLLOWED],
}
"""A line's place here decides its colour, which is so the same in every run."""


def training_curves(run: Source) -> Chart:
    """Each loss, and the scores on the validation split, by epoch."""
    study = Study.of(run)
    record = study.run.record
    if not record.history or record.kept_epoch is None:
        raise HastcwError(f"The {record.config.method} method is solved, not trained, so it has no training curves.")
    losses = [{f"{name} loss": value for name, value in epoch.losses.items()} for epoch in record.history]
    scores = [
        {METRICS[key].title: value for key in _FOLLOWED if (value := epoch.validation.get(key)) is not None}
        for epoch in record.history
    ]
    panels = [_panel(losses, "losses", "Training loss", record.kept_epoch)]
    if any(scores):
        panels.append(_panel(scores, "scores", "Validation score", record.kept_epoch))
    note = "" if any(scores) else "There was no validation split, so the last epoch was kept."
    return finished(study, alt.vconcat(*panels, spacing=24).resolve_scale(color="independent"), "Training", note)


def _panel(epochs: list[dict[str, float]], key: str, title: str, kept: int) -> Chart:
    names = list(dict.fromkeys(name for values in epochs for name in values))
    known = list(dict.fromkeys([*_KNOWN[key], *names]))
    colours = [PALETTE[known.index(name) % len(PALETTE)] for name in names]
    rows: list[dict[str, Any]] = [
        {
            "epoch": epoch,
            "line": names.index(name),
            "value": round(value, 4),
            "tip": f"{name}, epoch {epoch}: {value:.3f}",
        }
        for epoch, values in enumerate(epochs, 1)
        for name, value in values.items()
    ]
    last = max(len(epochs), 2)
    axis = alt.Axis(title="Epoch", format="d", tickCount=min(last - 1, 6), tickMinStep=1, grid=False)
    across = alt.X("epoch:Q", axis=axis, scale=alt.Scale(domain=[1, last], nice=False))
    height = alt.Scale(domainMax=1) if key == "scores" else alt.Scale()
    lines = chart_of(rows).encode(
        across,
        alt.Y("value:Q", title=title, axis=alt.Axis(tickCount=4), scale=height),
        numbered_colours("line", colours, key, columns=2 if key == "scores" or len(names) > 3 else 3),
    )
    return (
        alt.layer(
            chart_of([{"epoch": kept}]).mark_rule(color=MUTED, strokeDash=[3, 3]).encode(across),
            lines.mark_line(strokeWidth=2),
            lines.mark_circle(size=36, opacity=int(len(epochs) <= 20)).encode(TIP),
        )
        .add_params(*constants(**{key: names}))
        .properties(width=WIDTH, height=150)
    )
