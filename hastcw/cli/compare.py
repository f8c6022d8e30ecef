"""`hastcw compare`."""

from dataclasses import replace
from json import dumps
from pathlib import Path

import hastcw


def compare(runs: list[Path], /, *, json: bool = False) -> None:
    """Show the core scores of runs side by side, with logistic regression on the same features beside them.

    Runs that differ only in their seed become a mean and a spread.

    Args:
        runs: Run folders.
        json: Print a JSON list, with an object for each group of runs.
    """
    from hastcw.cli.score_table import print_comparison
    from hastcw.runs import comparison

    groups = comparison.compare(map(hastcw.load, runs))
    if json:
        print(dumps([group.as_dict() for group in groups], indent=1, allow_nan=False))
    else:
        baselines = {repr(group.baseline.scores): (group.name, group.baseline) for group in groups if group.baseline}
        rivals = [
            replace(baseline, name=f"{baseline.name}, for {name}") if len(baselines) > 1 else baseline
            for name, baseline in baselines.values()
        ]
        print_comparison([*groups, *rivals])
