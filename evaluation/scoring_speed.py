"""Time `hastcw.score` on generated latents, and report its peak memory.

python evaluation/scoring_speed.py [--images 100000] [--dimensions 256] [--branching 10 10 10]
"""

import argparse
import itertools
import resource
import sys
import time

import numpy as np

from hastcw import Concept, ConceptTree, Latents

RANKED = 20
IRI = "http://example.org/ontology/plants#Concept_"  # ids as long as real ones, since they take memory


def even_tree(branching: list[int]) -> ConceptTree:
    """A tree in which each concept at depth k has `branching[k]` children."""
    concepts = []
    for depth in range(1, len(branching) + 1):
        for path in itertools.product(*(map(str, range(width)) for width in branching[:depth])):
            parent = IRI + "_".join(path[:-1]) if depth > 1 else None
            concepts.append(Concept(IRI + "_".join(path), ".".join(path), parent))
    return ConceptTree(concepts)


def noisy_latents(tree: ConceptTree, images: int, dimensions: int) -> Latents:
    """Each concept lies a random step from its parent, and each image a longer one from its class."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((len(tree), dimensions), dtype=np.float32)
    for concept, parent in enumerate(tree.relations.parent):
        centres[concept] += centres[parent] if parent >= 0 else 0
    ids, classes = np.array(tree.ids), tree.positions(tree.classes)
    labels = rng.choice(classes, images)
    ranked = rng.choice(classes, (images, RANKED))
    ranked[:, 0] = np.where(rng.random(images) < 0.7, labels, ranked[:, 0])
    return Latents(
        z=centres[labels] + 3 * rng.standard_normal((images, dimensions), dtype=np.float32),
        labels=ids[labels],
        predicted=ids[ranked[:, 0]],
        axes=ids[:dimensions],
        ranked=ids[ranked],
        gain=rng.uniform(0.2, 2, dimensions),
        predicted_without_axes=ids[ranked[:, 1]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--dimensions", type=int, default=256)
    parser.add_argument("--branching", type=int, nargs="+", default=[10, 10, 10], help="children at each depth")
    options = parser.parse_args()
    tree = even_tree(options.branching)
    latents = noisy_latents(tree, options.images, options.dimensions)

    start, processor_start = time.perf_counter(), time.process_time()
    scores = latents.score(tree)
    seconds, processor_seconds = time.perf_counter() - start, time.process_time() - processor_start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    print(f"{options.images:,} images, {options.dimensions} dimensions, {len(tree.classes):,} classes")
    print(f"{seconds:.1f} s ({processor_seconds:.1f} s of processor time), {peak / 1e9:.2f} GB at most, input included")
    for key, note in scores.notes.items():
        print(f"{key}: {note}")


if __name__ == "__main__":
    main()
