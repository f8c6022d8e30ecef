"""Solve a model again, on the features that it learned from and on those of a table's reviewed rows.

A reviewer takes the hard rows first, so those are learned from and never held out. Only rows that were drawn at random
from the whole table may calibrate. The test split stays whole, and is scored by a head that learned none of it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from hastcw.data.duplicates import repeated_rows
from hastcw.data.samples import REVIEWED, SPLITS, Samples
from hastcw.data.trees import all_labels
from hastcw.encoders.encoder import ArrayEncoder
from hastcw.encoders.measurements import MeasurementEncoder
from hastcw.errors import HastcwError, listing, plural, warn
from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.model.dataset import Dataset
from hastcw.model.fitted import Fitted
from hastcw.model.fitting import fit
from hastcw.model.head import with_rows
from hastcw.model.reviewed import Reviewed
from hastcw.model.training_data import TrainingData
from hastcw.model.typed_labels import Ontology, labelled_concepts
from hastcw.terminal import say
from hastcw.training.progress import Summary

Pairs = list[tuple[int, int]]
_LEAST_CHECKED = 0.9
"""The share of a random draw that must have been labelled. If less is, then the reviewer has chosen among it."""
_BONUS = -0.75
"""For the classes with no samples, where all labels come from reviews: those have not met them, so they are rarer."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Encoded(ArrayEncoder):
    """Stands for a model's encoder, once that has done its work."""

    vectors: np.ndarray | None
    genes: bool

    @property
    def gives_genes(self) -> bool:
        return self.genes

    def concept_vectors(self, tree: ConceptTree) -> np.ndarray | None:
        return self.vectors


def check_updatable(summary: Summary, data: TrainingData | None) -> None:
    if not summary.config.is_solved:
        raise HastcwError(
            f"Only the method prior can be updated, and this run's is {summary.config.method}. "
            "Add the labelled rows to the training data, and train again."
        )
    can_start_again = summary.config.backbone and not any(summary.sizes.values())  # from the concepts' words
    if (data is None or data.copies is None) and not can_start_again:
        raise HastcwError(
            "An update needs the features that the run learned from. They are no part of a run folder, and stay in "
            "the cache of whoever trained it. Send the table to them, or train the run again here."
        )


def updated(model: Fitted, reviewed: Reviewed, ontology: Ontology) -> Fitted:
    summary, encoder = model.summary, model.encoder
    tree, concepts = labelled_concepts(reviewed, model.tree, ontology)
    if not (concepts := _informative(concepts, tree)):
        raise HastcwError(f"{reviewed.table.source} has no label to learn from. Fill in `label` for some rows.")
    rows, new, digests = reviewed.samples([*concepts], encoder)
    tree = _with_labels(tree, {id_ for row in rows for id_ in concepts[row]})
    label_of, is_random = {id_: label for label, id_ in all_labels(tree).items()}, _random_rows(reviewed)
    labels = tuple(tuple(sorted(label_of[id_] for id_ in concepts[row])) for row in rows)
    new = replace(new, labels=labels, splits=tuple("train" if row in is_random else REVIEWED for row in rows))

    samples, copies = _joined(model, new, tree)
    samples = replace(samples, nesting=summary.nesting)
    data = _with_coarse_labels_narrowed(Dataset.of(samples, tree, copies), model)
    _announce(data, model, len(rows))
    stand_in = _Encoded(new.rows.shape[1], vectors=_concept_vectors(model, data.tree), genes=encoder.gives_genes)
    if len(summary.unseen) == len(model.tree.classes):
        summary = summary.model_copy(update={"solver": {**(summary.solver or {}), "bonus": _BONUS}})
    solved = fit(data, stand_in, summary.config, earlier=replace(model, summary=summary))

    solved.summary.skipped, solved.summary.markers = summary.skipped, summary.markers
    private = _training_data(solved, model, digests)
    return replace(solved, encoder=encoder, training_data=private, root=model.root, ontology=model.ontology)


def _informative(concepts: Mapping[int, tuple[str, ...]], tree: ConceptTree) -> dict[int, tuple[str, ...]]:
    """A label that covers every class says nothing."""
    totals = tree.membership.totals(_positions(tree, tree.classes))
    over_all = {id_ for id_, total in zip(tree.ids, totals, strict=True) if total == len(tree.classes)} - {
        *tree.classes
    }
    return {row: ids for row, ids in concepts.items() if tree.combinations or not over_all.issuperset(ids)}


def _with_labels(tree: ConceptTree, ids: set[str]) -> ConceptTree:
    """A concept that is no class becomes a coarse label if there are classes below it, and otherwise a class."""
    labels, coarse = dict(tree.labels), dict(tree.coarse_labels)
    totals = tree.membership.totals(_positions(tree, tree.classes))
    names = Counter([*tree.names, *all_labels(tree)])
    lacking = ids.difference(all_labels(tree).values())
    for concept, classes_below in zip(tree, totals, strict=True):
        if concept.id in lacking:
            is_own = (
                names[concept.name] == 1 and JOINER not in concept.name and tree.meanings(concept.name) == [concept.id]
            )
            label = concept.name if is_own else concept.id if concept.id not in labels else f"<{concept.id}>"
            (coarse if classes_below else labels)[label] = concept.id
    if tree.combinations and coarse:
        raise HastcwError(
            f"This run gives a sample several labels, so it cannot learn from coarse ones: {listing(coarse)}. "
            "Write the classes under them, or leave those cells blank."
        )
    return tree.but(labels=labels, coarse_labels=coarse)


def _positions(tree: ConceptTree, ids: Sequence[str]) -> np.ndarray:
    return np.flatnonzero(np.isin(tree.ids, ids))


def _random_rows(reviewed: Reviewed) -> set[int]:
    """Those that were drawn for checking while no row was accepted, and so from the whole table."""
    drawn = {row for row, is_drawn in enumerate(reviewed.check) if is_drawn and not reviewed.accepted[row]}
    done = {row for row in drawn if reviewed.labels[row]}
    if 0 < len(done) < _LEAST_CHECKED * len(drawn):
        warn(
            f"Only {len(done):,} of the {len(drawn):,} rows that are marked in `check` have a label, so they are no "
            "random sample. They are learned from, and do not calibrate."
        )
        return set()
    return done


def _earlier(model: Fitted, width: int) -> tuple[Samples, Pairs]:
    """The labelled samples behind the model, and the pairs of copies among them."""
    if (data := model.training_data) is None or data.copies is None:
        return Samples.to_predict(np.empty((0, width), np.float32), ()), []
    if len(data.ids) < (count := sum(model.summary.sizes.values())):
        warn(f"Of the run's {count:,} samples, the cache holds {len(data.ids):,}. Train again to learn from them all.")
    assert data.reviewed is not None
    assert data.calibrating is not None
    known, validation = all_labels(model.tree), data.validation
    if isinstance(model.encoder, MeasurementEncoder) and model.encoder.projects:
        validation = data.calibrating  # since the others' labels went into the projection
    splits = np.where(data.reviewed, REVIEWED, np.where(validation, "val", np.where(data.learned, "train", "test")))
    samples = replace(
        Samples.to_predict(data.features, data.ids.tolist()),
        labels=tuple(
            (text,) if text in known else tuple(filter(None, text.split(JOINER))) for text in data.labels.tolist()
        ),
        splits=tuple(splits.tolist()),
        groups=None if data.groups is None else tuple(data.groups.tolist()),
    )
    return samples, [(one, other) for one, other in data.copies.tolist()]


def _joined(model: Fitted, new: Samples, tree: ConceptTree) -> tuple[Samples, Pairs]:
    """The earlier samples and the new ones, and the pairs among them that must not be parted."""
    old, copies = _earlier(model, new.rows.shape[1])
    assert new.groups is not None
    if old.groups:
        groups = tuple(group or f"only {id_}" for group, id_ in zip(new.groups, new.ids, strict=True))
        samples = old.followed_by(replace(new, groups=groups))
    else:
        samples, first = old.followed_by(new), dict[str, int]()
        copies += [(first.setdefault(group, row), row) for row, group in enumerate(new.groups, len(old)) if group]
    repeated = [(one, other) for one, other in repeated_rows(samples.rows).tolist()] if len(samples) > 1 else []
    samples, kept = _superseded(samples, len(old), repeated, tree, may_coincide=isinstance(model.encoder, ArrayEncoder))
    place = {row: at for at, row in enumerate(kept)}
    pairs = {(place[a], place[b]) for a, b in copies + repeated if a != b and a in place and b in place}
    return samples.take(kept), sorted(pairs)


def _superseded(
    samples: Samples, first_new: int, repeated: Pairs, tree: ConceptTree, *, may_coincide: bool
) -> tuple[Samples, list[int]]:
    """Where a new sample repeats an earlier one, its label wins. It gives the rows that are left, too.

    A sample of the first training keeps its split, as it was not chosen for being hard. A test sample keeps its label
    too, beside its reviewed copy. Rows of measurements `may_coincide`, and then none of several is the one meant.
    """
    labels, splits, dropped = list(samples.labels), list(samples.splits), set[int]()
    for rows in map(sorted, nx.connected_components(nx.from_edgelist(repeated))):
        earlier, later = [row for row in rows if row < first_new], [row for row in rows if row >= first_new]
        if not later:
            continue
        dropped.update(row for row in earlier if splits[row] == REVIEWED)
        same, label = [row for row in earlier if splits[row] in ("train", "val")], labels[later[-1]]
        for row in [] if may_coincide and len(same) > 1 else same:
            dropped.update(later)
            if not (_is_coarse(label, tree) and _implies(labels[row], label, tree)):
                labels[row] = label
        for row in later if any(splits[row] == "test" for row in earlier) else ():
            splits[row] = REVIEWED
    splits = [REVIEWED if _is_coarse(label, tree) else split for label, split in zip(labels, splits, strict=True)]
    kept = [row for row in range(len(samples)) if row not in dropped]
    return replace(samples, labels=tuple(labels), splits=tuple(splits)), kept


def _is_coarse(labels: tuple[str, ...], tree: ConceptTree) -> bool:
    return any(label in tree.coarse_labels for label in labels)


def _implies(old: tuple[str, ...], coarse: tuple[str, ...], tree: ConceptTree) -> bool:
    (below,), (above,) = (_positions(tree, [all_labels(tree)[label]]) for (label,) in (old, coarse))
    return above in tree.membership.concepts_of(below)


def _with_coarse_labels_narrowed(data: Dataset, model: Fitted) -> Dataset:
    """Each takes the class under it that the earlier model finds likeliest, as in a step of EM."""
    rows = np.flatnonzero([_is_coarse(labels, data.tree) for labels in data.samples.labels])
    labels, classes = data.labels.copy(), data.space.positions(model.tree.classes)
    under = data.space.lines[classes].T.tocsr()
    for part, batch in with_rows(model.head.infer(data.samples.rows[rows])):
        labels[rows[part]] = classes[np.where(under[labels[rows[part]]].toarray(), batch.logits, -np.inf).argmax(1)]
    return replace(data, labels=labels)


def _concept_vectors(model: Fitted, tree: ConceptTree) -> np.ndarray | None:
    """Those with which the model was fitted. A new concept gets one if the encoder can embed its words."""
    if model.training_data is None or (earlier := model.training_data.concept_vectors) is None:
        return None if any(model.summary.sizes.values()) else model.encoder.concept_vectors(tree)
    vectors, place = np.zeros((len(tree), earlier.shape[1]), np.float32), {id_: at for at, id_ in enumerate(tree.ids)}
    vectors[[place[id_] for id_ in model.tree.ids]] = earlier
    new = [replace(concept, parent=None, parents=()) for concept in tree if concept.id not in model.tree]
    if new and (added := model.encoder.concept_vectors(ConceptTree(new))) is not None:
        vectors[[place[concept.id] for concept in new]] = added
    return vectors


def _training_data(solved: Fitted, model: Fitted, digests: np.ndarray) -> TrainingData | None:
    """With what only the inputs themselves could give: their digests, and the texts and values that a report shows."""
    data, earlier = solved.training_data, model.training_data
    if not (data and earlier and solved.latents and model.latents):
        return data and replace(data, digests=digests)
    ids, earlier_ids = (np.asarray(one.paths).tolist() for one in (solved.latents, model.latents))
    if text_of := dict(zip(earlier_ids, earlier.texts, strict=False)):
        data = data.with_texts([text_of.get(id_, id_) for id_ in ids])
    if ids == earlier_ids:
        data = replace(data, examples=earlier.examples, example_values=earlier.example_values)
    return replace(data, digests=np.union1d(earlier.digests, digests))


def _announce(data: Dataset, model: Fitted, count: int) -> None:
    sizes = ", ".join(f"{size:,} {name}" for name in (*SPLITS, REVIEWED) if (size := len(data.rows(name))))
    say(f"Learning from {plural(count, 'labelled row')}. The samples are now: {sizes}")
    if new := [data.tree.lookup.show(id_) for id_ in data.tree.classes if id_ not in model.tree.classes]:
        say(f"New classes: {listing(new)}")
