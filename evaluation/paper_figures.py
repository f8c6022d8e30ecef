"""What the paper's Figs. 5 to 7 show of a few concepts and images, measured on all of them. For `ablation.py`."""

import statistics
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from tables import cell, heading, row

import hastcw
from hastcw.metrics.scores import Scores


def auc_by_level(scores: Scores) -> list[float]:
    """From the top."""
    levels = defaultdict(list)
    for concept in scores.concepts:
        if concept.axis_auc is not None:
            levels[concept.depth].append(concept.axis_auc)
    return [statistics.fmean(levels[depth]) for depth in sorted(levels)]


def strongest_images(activations: np.ndarray, under: np.ndarray) -> float:
    """Fig. 5: of the five images that are strongest on an axis, the share that fall under its concept."""
    return float(np.take_along_axis(under, np.argsort(-activations, axis=0)[:5], axis=0).mean())


def strongest_axes(activations: np.ndarray, under: np.ndarray) -> float:
    """Fig. 7: of the k axes that are strongest for an image under k concepts, the share that are those."""
    hits = np.take_along_axis(under, np.argsort(-activations, axis=1), axis=1)
    return statistics.fmean(ranked[: ranked.sum()].mean() for ranked in hits)


def figures(run: hastcw.Run) -> dict[str, float | None]:
    latents, tree, scores = run.latents, run.tree, run.score()
    activations = (latents.z if latents.gain is None else latents.z / latents.gain)[:, : len(latents.axes)]
    under = tree.membership.matrix[tree.positions(latents.labels)][:, tree.positions(latents.axes)].toarray() > 0
    return {
        **{f"AUC at level {level}": auc for level, auc in enumerate(auc_by_level(scores), 1)},
        "five strongest images": strongest_images(activations, under),
        "AUC against brothers": scores["axis_auc_brothers"],
        "strongest axes": strongest_axes(activations, under),
        "parent < uncle": scores["parent_uncle"],
        "axis correlation": scores["axis_correlation"],
    }


def show_figures(runs: Mapping[str, list[hastcw.Run]]) -> None:
    """A row for each method, from its runs of several seeds."""
    measured = {method: [figures(run) for run in seeds] for method, seeds in runs.items()}
    titles = list(next(iter(measured.values()))[0])
    print()
    heading("method", *titles)
    for method, seeds in measured.items():
        row(f"`{method}`", *(cell(one[title] for one in seeds) for title in titles))
