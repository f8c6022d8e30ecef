"""How many planted mistakes `audit` finds: one training photo in twenty gets another class's label, at random.

python evaluation/wrong_labels.py PHOTOS TREE
"""

import argparse
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import hastcw
from hastcw.data.reading import read_samples
from hastcw.outputs import write_csv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("tree", type=Path)
    given = parser.parse_args()
    samples, random = read_samples(given.photos).split("train"), Random(0)
    truth = {path: label for path, (label,) in zip(samples.ids, samples.labels, strict=True)}
    wrong = {
        path: random.choice([label for label in samples.label_names if label != truth[path]])
        for path in random.sample(sorted(truth), len(truth) // 20)
    }
    with TemporaryDirectory() as scratch:
        table = Path(scratch, "labels.csv")
        write_csv(table, ({"path": path, "label": label} for path, label in (truth | wrong).items()))
        found = [one for one in hastcw.audit(table, given.tree).suspects[: len(wrong)] if one.path in wrong]
    mended = sum(one.suggested == truth[one.path] for one in found)
    print(f"Of {len(wrong)} wrong labels, {len(found)} are among as many first suspects, {mended} with the true label.")


if __name__ == "__main__":
    main()
