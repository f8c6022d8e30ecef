"""Whether hastcw can tell a true ontology from a false one, find the classes that were moved, and name new kinds.

    python evaluation/ontology_tests.py DATA {support,misplaced,novelty} [--sets Grocery] [--draws 5]

`support` and `misplaced` use no test sample. For `novelty`, a fifth of the classes leave both the data and the tree.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from ontology_pays import shuffled
from real_sets import SETS, Task
from scipy.special import entr
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from tables import cell, heading, row

import hastcw
from hastcw.metrics.experiments import LEVEL, Support
from hastcw.metrics.support import support

Draw = dict[str, float]


def support_of(task: Task, tree: hastcw.ConceptTree) -> Support:
    learned = task.take(task.split != "test")
    found = support(learned.x, tree.positions(learned.labels), tree)
    assert not isinstance(found, str), found
    return found


def supports(task: Task, draws: int) -> Iterator[Draw]:
    true = support_of(task, task.tree)
    given = {"support": true.value, "from": true.interval[0], "to": true.interval[1], "misplaced": len(true.misplaced)}
    found = [support_of(shuffled(task, seed), task.tree) for seed in range(draws)]
    yield given | {
        "shuffled, mean": np.mean([one.value for one in found]),
        "highest": max(one.value for one in found),
        "share that pass": np.mean([one.p_value <= LEVEL for one in found]),
    }


def misplaced(task: Task, draws: int) -> Iterator[Draw]:
    """A tenth of the classes move to a parent in another top branch."""
    tree = task.tree
    branch = {id_: next((one.id for one in tree.lineage(id_) if one.id in tree.axes), None) for id_ in tree.ids}
    parents = sorted({parent for id_ in tree.classes if (parent := tree[id_].parent) and branch[parent]})
    for seed in range(draws):
        random = np.random.default_rng(seed)
        moves = {
            id_: str(random.choice([parent for parent in parents if branch[parent] != branch[id_]]))
            for id_ in random.permutation(tree.classes)[: len(tree.classes) // 10].tolist()
        }
        concepts = [replace(c, parent=moves[c.id], parents=(moves[c.id],)) if c.id in moves else c for c in tree]
        listed = support_of(task, tree.but(concepts=concepts)).misplaced
        hits = [one for one in listed[: 2 * len(moves)] if one.id in moves]
        yield {
            "moved": len(moves),
            "listed": len(listed),
            "found, among twice as many": len(hits),
            "with their old parent": sum(one.suggested == tree[one.id].parent for one in hits),
        }


def novelty(task: Task, draws: int) -> Iterator[Draw]:
    """A parent that training prunes, since one class or none is left under it, counts as missed."""
    for seed in range(draws):
        names = np.unique(task.labels)
        is_new = np.isin(task.labels, np.random.default_rng(seed).permutation(names)[: len(names) // 5])
        is_test = task.split == "test"
        learned, test, is_new = task.take(~is_new & ~is_test), task.take(is_test), is_new[is_test]
        with TemporaryDirectory() as scratch:
            run = hastcw.train(learned.arrays(), task.tree.but(labels={}), labels=_map(learned), out=scratch, seed=seed)
            answers, probabilities = run.predict(test.x, nearest=1), run.classifier.predict_proba(test.x)
        parents = np.array([task.tree[task.tree.labels[label]].parent for label in test.labels])
        novel = np.array([one.novel for one in answers])
        groups = np.array([one.new_group or -1 - row for row, one in enumerate(answers)])
        yield {
            "AUC": roc_auc_score(is_new, [one.novelty for one in answers]),
            "nearest sample's": roc_auc_score(is_new, [-one.nearest[0].similarity for one in answers]),
            "entropy's": roc_auc_score(is_new, entr(probabilities).sum(1)),
            "as `score` foretold": run.record.experiments.measurements["novelty_auc"].value,
            "right parent": (parents == [one.new_under.id for one in answers])[is_new].mean(),
            "the answer's parent": (parents == [run.tree[one.predicted].parent for one in answers])[is_new].mean(),
            "new, flagged": novel[is_new].mean(),
            "known, flagged": novel[~is_new].mean(),
            "groups' adjusted Rand": adjusted_rand_score(test.labels[novel & is_new], groups[novel & is_new]),
        }


def _map(task: Task) -> dict[str, str]:
    return {label: f"<{task.tree.labels[label]}>" for label in np.unique(task.labels).tolist()}


def main() -> None:
    tests = {"support": supports, "misplaced": misplaced, "novelty": novelty}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("test", choices=tests)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["CLINC150", "Grocery", "NAICS"])
    parser.add_argument("--draws", type=int, default=5)
    given = parser.parse_args()
    for name in given.sets:
        draws = list(tests[given.test](SETS[name](given.data), given.draws))
        if name == given.sets[0]:
            heading("data", *draws[0])
        row(name, *(cell(draw[key] for draw in draws) for key in draws[0]))


if __name__ == "__main__":
    main()
