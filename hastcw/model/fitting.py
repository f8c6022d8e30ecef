"""Fit a model on features: cross-validate it, and then let it learn from every sample but the test split."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from hastcw.data.matrix import MOST_DENSE
from hastcw.data.samples import REVIEWED, UNLABELLED
from hastcw.encoders.encoder import SHARPNESS, ArrayEncoder, Encoder
from hastcw.encoders.measurements import MeasurementEncoder
from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.graph.relations import TOP
from hastcw.model.by_feature import ByFeature
from hastcw.model.dataset import Dataset, Split, enough_of
from hastcw.model.fitted import Fitted
from hastcw.model.head import Head, Trial
from hastcw.model.judging import judge, some_of
from hastcw.model.prior.basis import unit_rows
from hastcw.model.prior.search import Solver
from hastcw.model.prior.solver import Settings
from hastcw.model.training_data import evenly, sample_digests
from hastcw.model.withholding import withheld
from hastcw.terminal import say, track
from hastcw.training.alone import alone
from hastcw.training.config import Config
from hastcw.training.progress import Summary

FOLDS = 5
_EXAMPLES = 100
_ENOUGH_TO_CALIBRATE = 2000
_QUICK = 500_000
"""Up to so many samples × classes, an update has the time to repeat the experiments that need further fits."""
_MOST_LATENTS = 2**25
"""Once the out-of-fold latents hold so many numbers, the other folds would add only time."""
_MOST_LOGITS = 2**21
"""So many choose the temperature."""


def fit(
    data: Dataset, encoder: Encoder, config: Config, device: str | None = None, earlier: Fitted | None = None
) -> Fitted:
    """The validation split chooses and calibrates, or else folds do. An `earlier` model's settings are kept."""
    settings = Settings(**earlier.summary.solver) if earlier and earlier.summary.solver else None
    learned, val, test = data.rows("train", "val", REVIEWED, UNLABELLED), data.rows("val"), data.rows("test")
    if data.space.multi_label or not config.is_solved:
        learned = learned[data.labels[learned] != TOP]
    drawn = [] if len(val) else data.folds(learned, FOLDS, config.seed, or_fewer=True)
    splits = [(rows, data.judged(rows, held_out)) for rows, held_out in drawn or [(data.apart_from(learned, val), val)]]
    splits = [(rows, held_out) for rows, held_out in splits if len(held_out) and (data.labels[rows] != TOP).sum() > 1]
    # A trained head takes too long to be fitted for every fold, and one calibrates it.
    used = enough_of(splits, _MOST_LATENTS // len(data.tree) if config.is_solved else 0)
    used = enough_of(used, _ENOUGH_TO_CALIBRATE) if settings else used
    if isinstance(encoder, MeasurementEncoder) and encoder.projects and used:
        used = used[:1]  # as the others' labels go into the projection
        rows = used[0][0][data.labels[used[0][0]] != TOP]
        encoder = encoder.towards(data.samples.take(rows), data.space.targets(data.labels[rows]), config.seed)
    encoded, views, texts = encode(data, encoder, config)

    settled = config.settle(len(learned), data.tree, encoded.samples.width)
    summary = Summary(config=settled, method=settled.method_for(len(data.tree.axes)), unseen=data.unseen)
    if not len(test):
        summary.folds = len(drawn) or None
    if not splits and len(data.rows(REVIEWED)):
        say("Reviewed rows do not calibrate. For that, label the random rows that `predict --csv --check 200` marks.")
    elif not splits:
        cause = (
            "No class has two independent samples"
            if len(data.unseen) < len(data.tree.classes)
            else "There are no labels"
        )
        warn(f"{cause}, so none can be held out. The probabilities are not calibrated, and there is no guarantee.")
    elif not len(test):
        summary.unscored = _unscored(data, splits)
    apart = data.apart_from(learned, test)
    finals = [(rows, test) for rows in ([learned, apart] if len(apart) < len(learned) else [learned])]
    with alone():
        trials, solver = cross_validate(
            encoded, views, texts, used, config, device, *finals, genes=encoder.gives_genes, settings=settings
        )
        trials, (final, *tested) = trials[: len(used)], trials[len(used) :]
        summary.solver = asdict(solver.settings) if solver else None
        digests = sample_digests(data.samples.take(learned), encoder)
        lender = earlier if len(learned) * len(data.tree.classes) > _QUICK else None
        plain = ArrayEncoder(width := views[0].shape[1])
        model = judge(encoded, plain, final, trials, summary, digests, next(iter(tested), None), solver, lender)
    assert model.training_data
    model.training_data = replace(model.training_data, concept_vectors=texts)
    model = replace(withheld(model, width) if config.is_solved else model, encoder=encoder)
    scored = np.sort(np.hstack([test, *(held_out for _, held_out in used if not len(test))]))
    return _with_markers(model.keeping_texts(data.samples, scored), data, learned[data.labels[learned] != TOP], scored)


def _with_markers(model: Fitted, data: Dataset, learned: np.ndarray, scored: np.ndarray) -> Fitted:
    """And with a few of the scored samples' values, whose evidence the report parts by feature."""
    if not (by_feature := ByFeature.of(model)) or not len(learned) or not model.training_data or not model.latents:
        return model
    rows = learned[evenly(data.labels[learned], MOST_DENSE // len(by_feature.names))]
    values, order = by_feature.encoder.values(data.samples.take(rows)), np.random.default_rng(0).permutation(len(rows))
    model.summary.markers = by_feature.markers(values[order], data.labels[rows[order]])
    examples = evenly(model.latents.labels, _EXAMPLES)
    values = by_feature.encoder.values(data.samples.take(scored[examples]))
    return replace(model, training_data=replace(model.training_data, examples=examples, example_values=values))


def encode(data: Dataset, encoder: Encoder, config: Config) -> tuple[Dataset, list[np.ndarray], np.ndarray | None]:
    """The samples with their features in place of their inputs, every view of those, and the concepts' texts."""
    texts = _concept_vectors(data, encoder) if config.is_solved else None
    if texts is None and not (data.labels != TOP).any():
        raise HastcwError(
            "With no labels, only the concepts' words can teach, and there are none that this encoder can embed.\n"
            "Give the concepts names, and use the default backbone. Beside arrays, give concept_ids and concept_x."
        )
    mirror = config.is_solved and config.settle(len(data.samples), data.tree).mirror
    if texts is None or data.samples:
        views = [view[:] for view in encoder.views(data.samples, mirror=mirror)]
    else:
        views = [texts[:0]]
    return replace(data, samples=replace(data.samples, inputs=views[0], feature_names=None, origin=None)), views, texts


def _concept_vectors(data: Dataset, encoder: Encoder) -> np.ndarray | None:
    """The user's own, if there are any. They may be those of a whole ontology, of which the tree is a part."""
    if not (given := data.samples.concept_features):
        return encoder.concept_vectors(data.tree)
    if isinstance(encoder, MeasurementEncoder) and encoder.changes_rows:
        raise HastcwError(
            "`concept_x` goes with embeddings, and these features would be normalised or reduced. Set prepare=False."
        )
    tree, vectors = data.tree, np.zeros((len(data.tree), data.samples.width or 0), np.float32)
    meanings = {name: [name] if name in tree else tree.meanings(name) for name in given}
    refuse(
        "These `concept_ids` mean several concepts", [tree.lookup.fault(name) for name in given if meanings[name][1:]]
    )
    for name, ids in meanings.items():
        vectors[data.space.positions(ids)] = given[name]
    if not vectors.any():
        raise HastcwError(f"None of the `concept_ids` ({listing(given, 3)}) is in the tree. Give its ids or names.")
    if lacking := [tree[id_].name for id_ in tree.classes if not vectors[data.space.positions([id_])].any()]:
        warn(f"`concept_ids` lacks these classes, so they have no text of their own: {listing(lacking)}")
    return SHARPNESS * unit_rows(vectors)


def cross_validate(
    data: Dataset,
    views: list[np.ndarray],
    texts: np.ndarray | None,
    splits: list[Split],
    config: Config,
    device: str | None,
    *others: Split,
    genes: bool = False,
    settings: Settings | None = None,
) -> tuple[list[Trial], Solver | None]:
    """A head for each split and for the `others`, and the solver, if any. Only the splits choose and calibrate."""
    judged = [(rows, data.judged(rows, held_out)) for rows, held_out in splits]
    fit_head: Callable[[np.ndarray], Head]
    solver: Solver | None
    if config.is_solved:
        solver = Solver(views, data.labels, data.space, texts, config.seed, genes=genes)
        if settings:
            solver.settings = settings
        else:
            solver.tune([(rows, held_out) for rows, held_out in judged if len(held_out)])
        fit_head = solver.fit
    else:
        from hastcw.model.network import fit_network_head

        fit_head, solver = partial(fit_network_head, views[0], data, config, device), None
    trials = [Trial(fit_head(rows), rows, held_out) for rows, held_out in track([*splits, *others], "Fitting")]

    logits, labels = [], []
    for trial, (_, held_out) in zip(trials, judged, strict=False):
        if len(rows := some_of(held_out, max(_MOST_LOGITS // len(data.tree), 2000) // len(splits) + 1)):
            logits += [batch.logits[:, -len(data.space.columns) :] for batch in trial.head.infer(views[0][rows])]
            labels += data.labels[rows].tolist()
    if labels:
        trials[0].head.calibrate([trial.head for trial in trials], np.concatenate(logits), np.array(labels))
    return trials, solver


def _unscored(data: Dataset, splits: list[Split]) -> list[str]:
    scored = {id_ for _, held_out in splits for row in held_out for id_ in data.truth[row]}.union(data.unseen)
    if unscored := [label for label, id_ in data.tree.labels.items() if id_ not in scored]:
        say(f"These classes are learned, but no sample of theirs is held out to be scored: {listing(unscored)}")
    return unscored
