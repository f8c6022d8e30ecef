"""The speed of `hastcw.load_tree` beside owlready2, on generated RDF/XML.

    python evaluation/reading_speed.py [--classes 10000 100000] [--rounds 3]

Each reading has a fresh process. The two readers take turns, and each one's best time counts. Imports are not timed.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tables import heading, row

NAMESPACE = "http://example.org/generated#"
HEADER = """<?xml version="1.0"?>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#"
    xmlns:owl="http://www.w3.org/2002/07/owl#">
<owl:Ontology rdf:about="http://example.org/generated"/>
"""

Walk = list[tuple[str, str, list[str]]]  # each class's IRI, name and parents


class Reading(NamedTuple):
    seconds: float
    megabytes: float
    classes: Walk


def write_ontology(path: Path, classes: int) -> None:
    """Each class has a label and a random earlier class as its parent. One in ten has a second parent."""
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        file.write(HEADER)
        for number in range(classes):
            file.write(f'<owl:Class rdf:about="{NAMESPACE}C{number}">\n')
            file.write(f'  <rdfs:label xml:lang="en">concept {number}</rdfs:label>\n')
            for parent in rng.sample(range(number), min(number, 1 if number % 10 else 2)):
                file.write(f'  <rdfs:subClassOf rdf:resource="{NAMESPACE}C{parent}"/>\n')
            file.write("</owl:Class>\n")
        file.write("</rdf:RDF>\n")


def with_hastcw(path: Path) -> tuple[float, Walk]:
    from hastcw import load_tree

    start = time.perf_counter()
    walk = [(concept.id, concept.name, list(concept.parents)) for concept in load_tree(path)]
    return time.perf_counter() - start, walk


def with_owlready2(path: Path) -> tuple[float, Walk]:
    from owlready2 import Thing, get_ontology

    start = time.perf_counter()
    classes = get_ontology(path.as_uri()).load().classes()
    walk = [(each.iri, str(each.label[0]), [p.iri for p in each.is_a if p is not Thing]) for each in classes]
    return time.perf_counter() - start, walk


def measure(reader: Callable[[Path], tuple[float, Walk]], path: Path) -> Reading:
    seconds, walk = reader(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Reading(seconds, peak / 1e6, sorted((iri, name, sorted(parents)) for iri, name, parents in walk))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--classes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    heading("classes", "file", "hastcw", "its peak memory", "owlready2", "its peak memory", "speed-up")
    # A fork server stays small. A child of this process would count this one's memory as its own peak.
    context = multiprocessing.get_context("forkserver")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for classes in arguments.classes:
            write_ontology(path := Path(folder, f"{classes}.owl"), classes)
            turns = [with_hastcw, with_owlready2] * arguments.rounds
            readings = [pool.submit(measure, reader, path).result() for reader in turns]
            ours, theirs = min(readings[::2]), min(readings[1::2])
            if ours.classes != theirs.classes:
                sys.exit(f"The two readers disagree on the file of {classes:,} classes.")
            costs = (text for one in (ours, theirs) for text in (f"{one.seconds:.2f} s", f"{one.megabytes:.0f} MB"))
            row(f"{classes:,}", f"{path.stat().st_size / 1e6:.0f} MB", *costs, f"{theirs.seconds / ours.seconds:.1f}×")


if __name__ == "__main__":
    main()
