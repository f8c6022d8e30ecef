"""Counts of genes in cells whose types are the orchard's classes. Each concept has three marker genes."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from tests.trees import orchard

TREE = orchard()
GENES = [f"{id_}{number}".replace(" ", "") for id_ in TREE.ids for number in range(3)]
GENES += [f"OTHER{number}" for number in range(150 - len(GENES))]


def counts(each=20, seed=0):
    labels = list(TREE.classes) * each
    rates = np.full((len(labels), len(GENES)), 0.5)
    for row, label in enumerate(labels):
        for concept in TREE.lineage(label):
            rates[row, 3 * TREE.ids.index(concept.id) + np.arange(3)] = 12
    random = np.random.default_rng(seed)
    x = random.poisson(rates * random.uniform(0.7, 2, (len(labels), 1))).astype(np.float32)
    obs = pd.DataFrame({"kind": pd.Categorical(labels), "depth": x.sum(1)}, [f"cell {row}" for row in range(len(x))])
    return anndata.AnnData(sparse.csr_matrix(x), obs, pd.DataFrame(index=GENES))


def with_x(cells, change):
    """`change` takes and gives a dense array."""
    return anndata.AnnData(change(cells.X.toarray()), cells.obs.copy(), cells.var.copy())


def normalised(x, total=1e4):
    return x / x.sum(1, keepdims=True) * total
