"""Top-1 on the blood cells beside CellTypist, over the same folds, as genes go missing from the query.

    python evaluation/against_celltypist.py DATA [--draws 3]

DATA is the folder that holds the public sets. Install celltypist first, with scikit-learn before 1.8,
which it needs. It is given the logs, and its default C of 1 as well as others.
"""

import argparse
import logging
import warnings
from collections import defaultdict
from pathlib import Path

import anndata
import celltypist
import numpy as np
from sklearn.model_selection import StratifiedKFold
from tables import cell, heading, row

import hastcw

MISSING = {"all genes": 0, "a fifth missing": 0.2, "half missing": 0.5}
STRENGTHS = 1, 0.1, 0.01, 0.001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    scaled = anndata.read_h5ad(given.data / "cells/pbmc.h5ad")
    logs, labels = scaled.raw.to_adata(), scaled.obs["bulk_labels"].to_numpy(str)
    tree = hastcw.load_tree(given.data / "cells/cl-edit.owl", labels=given.data / "cells/labels.csv")

    hits: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(MISSING), given.draws)))
    for draw in range(given.draws):
        random = np.random.default_rng(draw)
        for learned, held_out in StratifiedKFold(5, shuffle=True, random_state=draw).split(labels, labels):
            genes = [random.permutation(logs.n_vars)[round(share * logs.n_vars) :] for share in MISSING.values()]
            answers = {}
            for name, cells in {"hastcw, on X": scaled, "hastcw, on the logs": logs}.items():
                model = hastcw.ConceptClassifier(tree).fit(cells[learned], labels[learned])
                answers[name] = [model.predict(cells[held_out][:, some]) for some in genes]
            for strength in STRENGTHS:
                peer = celltypist.train(logs[learned].copy(), labels[learned], check_expression=False, C=strength)
                found = (celltypist.annotate(logs[held_out][:, some].copy(), peer) for some in genes)
                answers[f"CellTypist, C = {strength}"] = [one.predicted_labels["predicted_labels"] for one in found]
            for name, each in answers.items():
                hits[name][:, draw] += [(np.array(one) == labels[held_out]).sum() for one in each]
    heading("method", *MISSING)
    for name, counts in hits.items():
        row(name, *(cell(draws.tolist()) for draws in counts / len(labels)))


if __name__ == "__main__":
    main()
