"""Whether runs know what they do not know: what they flag, and how their guarantee of 0.9 holds on the test split.

    python evaluation/answers.py RUN... [--strangers DATA]

The runs are the seeds of one method, such as `ablation.py` leaves. DATA holds inputs that fit none of their classes.
"""

import argparse
import statistics
from pathlib import Path

from tables import cell, heading, row

import hastcw

COLUMNS = {
    "unfamiliar": "test samples flagged",
    "guarantee_0.9_true": "true or empty",
    "guarantee_0.9_answered": "answered",
    "guarantee_0.9_true_if_answered": "true if answered",
    "guarantee_0.9_class": "answers that name a class",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--strangers", type=Path)
    given = parser.parse_args()
    runs = [hastcw.load(folder) for folder in given.runs]
    scores = [run.score() for run in runs]
    answers = [run.predict(given.strangers) for run in runs if given.strangers]
    heading("strangers flagged", *COLUMNS.values())
    row(
        cell(statistics.fmean(answer.unfamiliar for answer in own) for own in answers),
        *(cell(one.get(key) for one in scores) for key in COLUMNS),
    )


if __name__ == "__main__":
    main()
