"""`hastcw demo`."""

import shlex
from pathlib import Path

from hastcw.terminal import printable, say


def demo(*, out: Path = Path("runs/demo"), overwrite: bool = False) -> None:
    """Train and score a small network on 5,000 pictures of garments. It needs no download.

    Args:
        out: The folder to save the run and its pictures in. By default, runs/demo.
        overwrite: Replace the run in --out.
    """
    from hastcw.cli.score_table import print_scores
    from hastcw.graph.drawing import draw
    from hastcw.runs.demo import PICTURES, train_demo

    say("Fashion-MNIST (Zalando Research, MIT licence), under a tree of garments")
    run = train_demo(out, overwrite=overwrite)
    print(draw(run.tree), end="\n\n")
    print_scores(run.score())
    folder, picture = (printable(shlex.quote(str(path))) for path in (out, out / PICTURES / "test/Sneaker/000.png"))
    print(
        "\nTry next:\n"
        f"  hastcw report {folder} --out report.html\n"
        f"  hastcw predict {folder} {picture}\n"
        "  hastcw train YOUR_PHOTOS --tree YOUR_ONTOLOGY.owl --out runs/mine"
    )
