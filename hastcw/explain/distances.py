"""The distances between classes, against the tree's: pair by pair, and as the tree that they imply."""

from typing import Any

import altair as alt
import numpy as np
from scipy.cluster.hierarchy import linkage

from hastcw.errors import HastcwError
from hastcw.explain.outline import outline, outline_rows
from hastcw.explain.study import Source, Study
from hastcw.explain.style import BLUE, GREY, INK, MUTED, PALETTE, TIP, WIDTH, Chart, chart_of, finished, in_pixels
from hastcw.metrics.centroids import Centroids
from hastcw.metrics.inputs import Inputs

MOST_PAIRS = 4000
MOST_LEAVES = 100
_ROW = 15


def tree_distances(run: Source) -> Chart:
    """For each pair of classes, the distance between their mean latents against their path length in the tree."""
    study = Study.of(run)
    rng = np.random.default_rng(0)
    centroids = Centroids.of(Inputs(study.tree, study.z, study.labels), rng)
    if not centroids.distances.any():
        raise HastcwError("Distances need two classes with different latents, and this run has fewer.")
    steps, distances = centroids.path_lengths, centroids.distances / centroids.distances.mean()
    first, second = centroids.classes[centroids.paired][np.array(np.triu_indices(len(centroids.paired), 1))]
    lengths = np.unique(steps).tolist()
    # Near pairs are rare in a large tree, so each path length gets the same share of a sample.
    share = len(steps) if len(steps) <= MOST_PAIRS else MOST_PAIRS // len(lengths)
    shown = np.concatenate([rng.permutation(np.flatnonzero(steps == length))[:share] for length in lengths])
    dots = [
        {
            "x": round(steps[pair] + rng.uniform(-0.25, 0.25), 2),
            "y": round(distances[pair], 3),
            "tip": f"{study.names[first[pair]]} and {study.names[second[pair]]}",
        }
        for pair in shown
    ]
    means = [{"x": length, "y": round(distances[steps == length].mean(), 3)} for length in lengths]
    places = (
        alt.X(
            "x:Q",
            scale=alt.Scale(domain=[lengths[0] - 0.5, lengths[-1] + 0.5], nice=False, zero=False),
            axis=alt.Axis(title="Steps apart in the ontology", values=lengths, format="d", grid=False),
        ),
        alt.Y("y:Q", axis=alt.Axis(title="Latent distance (mean = 1)", tickCount=5)),
    )
    crowded = len(dots) > 500
    chart = alt.layer(
        chart_of(dots)
        .mark_circle(size=14 if crowded else 50, opacity=0.3 if crowded else 0.6, color=BLUE)
        .encode(*places, TIP),
        chart_of(means).mark_line(color=INK, strokeWidth=1.5, point={"color": INK, "size": 40}).encode(*places),
    )
    note = f"A sample of {len(shown):,} of the {len(steps):,} pairs; the line uses all." * (len(shown) < len(steps))
    chart = chart.properties(width=WIDTH, height=WIDTH * 7 // 10)
    return finished(chart, "Latent distance against tree distance", note, centroids.note)


def implied_tree(run: Source) -> Chart:
    """The ontology, joined class by class to the tree that average linkage makes of the classes' mean latents."""
    study = Study.of(run)
    groups, group = study.groups(MOST_LEAVES)
    means = {
        groups[index]: study.z[group[study.labels] == index].mean(0)
        for index in np.unique(group[study.labels])
        if index >= 0
    }
    if len(means) < 2:
        raise HastcwError("A tree needs two classes with test photos, and this run has fewer.")
    concepts = study.with_ancestors(means)
    rows = outline_rows(study, concepts, _ROW)
    left = [row for concept, row in zip(concepts, rows, strict=True) if concept in means]
    height = len(rows) * _ROW
    right, branches = _dendrogram(linkage(np.array([*means.values()]), "average"), height)
    branch = study.groups(len(PALETTE))[1]
    links = [
        {"y": row["y"], "y2": y, "tip": row["tip"], "colour": [*PALETTE, GREY][branch[concept]]}
        for concept, row, y in zip(means, left, right, strict=True)
    ]
    room = f"min(0.66 * width, {max(row['x'] + 6.5 * len(row['tip']) for row in rows) + 12}, 260)"
    leaves = f"({room} + 0.4 * (width - {room}))"
    joined = (
        chart_of(links)
        .transform_calculate(x=f"{room} + 3", x2=leaves)
        .encode(alt.Color("colour:N", scale=None), tooltip=TIP)
    )
    across = {end: f"{leaves} + datum.{end} * (width - 1 - {leaves})" for end in ("low", "high")}
    heading = chart_of([{}]).encode(y=alt.value(-10))
    chart = alt.layer(
        chart_of(rows[::2])
        .transform_calculate(start="0", end=room)
        .mark_rule(color="#f6f7f9", strokeWidth=_ROW)
        .encode(**in_pixels(x="start", x2="end", y="y")),
        outline(rows, room),
        chart_of(branches)
        .transform_calculate(x=across["low"], x2=across["high"])
        .mark_rule(color=MUTED)
        .encode(**in_pixels(x="x", x2="x2", y="y", y2="y2")),
        joined.mark_rule(strokeWidth=1.2, opacity=0.8).encode(**in_pixels(x="x", x2="x2", y="y", y2="y2")),
        *(joined.mark_circle(size=24, opacity=1).encode(**in_pixels(x=x, y=y)) for x, y in [("x", "y"), ("x2", "y2")]),
        heading.mark_text(text="The ontology", align="left", color=MUTED).encode(x=alt.value(0)),
        heading.mark_text(text="The latents' tree", align="right", color=MUTED).encode(x=alt.value("width")),
    )
    chart = chart.properties(width=WIDTH, height=height)
    return finished(chart, "The tree that the latents imply", study.groups_note(groups, group))


def _dendrogram(merges: np.ndarray, height: float) -> tuple[list[float], list[dict[str, Any]]]:
    """Each leaf's y, and the lines, with heights from 0 to 1. Each fork is turned to follow the leaves' own order."""
    count = len(merges) + 1
    forks = merges[:, :2].astype(int).tolist()
    members = [[leaf] for leaf in range(count)]
    for fork in forks:
        upper, lower = sorted((members[child] for child in fork), key=np.mean)
        members.append(upper + lower)
    ys = (_ROW / 2 + np.argsort(members[-1]) * (height - _ROW) / (count - 1)).round(1).tolist()
    levels = [0.0] * count + (merges[:, 2] / (merges[:, 2].max() or 1)).round(3).tolist()
    lines = []
    for node, (a, b) in enumerate(forks, count):
        ys.append((ys[a] + ys[b]) / 2)
        lines.append({"low": levels[node], "high": levels[node], "y": ys[a], "y2": ys[b]})
        lines += [{"low": levels[child], "high": levels[node], "y": ys[child], "y2": ys[child]} for child in (a, b)]
    return ys[:count], lines
