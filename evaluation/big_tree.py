"""The time, the memory and the scores of training on a big tree of synthetic classes, with the defaults.

python evaluation/big_tree.py --out runs/big
"""

import argparse
import math
import resource
import time

import numpy as np

import hastcw


def synthetic(branching: list[int], samples: int, width: int) -> tuple[hastcw.ConceptTree, np.ndarray, list[str]]:
    """Each concept lies one random step from its parent, and each sample a step as long from its class."""
    random = np.random.default_rng(0)
    concepts, level = [], {None: np.zeros(width)}
    for children in branching:
        below = {}
        for parent, centre in level.items():
            for number in range(children):
                id_ = f"{parent or 'c'}.{number}"
                concepts.append(hastcw.Concept(id_, id_, parent, (parent,) if parent else ()))
                below[id_] = centre + random.normal(size=width)
        level = below
    x = random.normal(np.repeat([*level.values()], samples, axis=0)).astype(np.float32)
    return hastcw.ConceptTree(concepts), x, np.repeat([*level], samples).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True)
    parser.add_argument("--branching", type=int, nargs="+", default=[50, 10, 10])
    parser.add_argument("--samples", type=int, default=10, help="for each class")
    parser.add_argument("--width", type=int, default=384)
    given = parser.parse_args()

    tree, x, labels = synthetic(given.branching, given.samples, given.width)
    started = time.perf_counter()
    run = hastcw.train((x, labels), tree, out=given.out, overwrite=True)
    minutes, peak = (time.perf_counter() - started) / 60, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{math.prod(given.branching):,} classes, {len(tree):,} concepts: {minutes:.1f} min, {peak:.1f} GiB", flush=True
    )
    scores = run.score()
    print({key: round(scores[key], 3) for key in ("top1", "cpcc", "axis_auc")})


if __name__ == "__main__":
    main()
