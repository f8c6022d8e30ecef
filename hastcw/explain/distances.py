"""The distances between classes, against the tree's."""

import altair as alt
import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain.study import Source, Study
from hastcw.explain.style import BLUE, INK, TIP, WIDTH, Chart, chart_of, finished
from hastcw.metrics.centroids import Centroids
from hastcw.metrics.points import Points

MOST_PAIRS = 4000


def tree_distances(run: Source) -> Chart:
    """For each pair of classes, the distance between their mean latents against their path length in the tree."""
    study = Study.of(run)
    rng = np.random.default_rng(0)
    centroids = Centroids.of(Points.of(study.z), study.labels, study.tree, rng)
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
        # The same scale for most runs, so that they can be compared by eye.
        alt.Y(
            "y:Q",
            scale=alt.Scale(domain=[0, max(1.8, float(distances.max()))]),
            axis=alt.Axis(title="Latent distance (mean = 1)", tickCount=5),
        ),
    )
    crowded = len(dots) > 500
    chart = alt.layer(
        chart_of(dots)
        .mark_circle(size=14 if crowded else 50, opacity=0.3 if crowded else 0.6, color=BLUE)
        .encode(*places, TIP),
        chart_of(means).mark_line(color=INK, strokeWidth=1.5, point={"color": INK, "size": 40}).encode(*places),
    )
    note = f"A sample of {len(shown):,} of the {len(steps):,} pairs; the line uses all."
    if len(shown) == len(steps):
        note = ""
    chart = chart.properties(width=WIDTH, height=WIDTH * 7 // 10)
    return finished(study, chart, "Latent distance against tree distance", note, centroids.note)
