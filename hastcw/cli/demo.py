"""`hastcw demo`."""

import shlex
from pathlib import Path

from hastcw.terminal import printable, say, silence

_EXAMPLE = "test/Pullover/000.png"


def demo(*, out: Path = Path("runs/demo"), overwrite: bool = False) -> None:
    """Train on pictures of garments with few exact labels, and see what the ontology buys. It needs no download.

    Args:
        out: The folder to save the run and its pictures in. By default, runs/demo.
        overwrite: Replace the run in --out.
    """
    from hastcw.graph.drawing import draw
    from hastcw.runs.demo import EXACT, PICTURES, flat_answers, train_demo

    say("Training on Fashion-MNIST (Zalando Research, MIT licence). This takes about 20 seconds.")
    with silence():
        run = train_demo(out, overwrite=overwrite)
    tree, truth, exact = run.tree, run.latents.labels, EXACT * len(run.tree.classes)
    print(
        f"\nThe ontology:\n\n{draw(tree)}\n\n"
        f"Only {exact} training pictures have an exact label, such as Sandal: {EXACT} for each class.\n"
        f"The other {run.record.sizes['train'] - exact:,} have only their group's, such as Footwear.\n",
        flush=True,
    )

    say("Training a flat model on the same pictures and features, to compare.")
    with silence():
        rivals = {"with the ontology": run.latents.predicted, "flat model": flat_answers(run)}
        (answer,) = run.predict(out / PICTURES / _EXAMPLE, evidence=True)
    print(f"\n{f'On {len(truth):,} test pictures':<24}{'right class':>12}{'right group':>14}")
    for name, predicted in rivals.items():
        assert predicted is not None
        in_group = sum(tree[one].parent == tree[other].parent for one, other in zip(predicted, truth, strict=True))
        print(f"  {name:<22}{(predicted == truth).mean():>12.1%}{in_group / len(truth):>14.1%}")

    folder, picture = (printable(shlex.quote(str(path))) for path in (out, out / PICTURES / _EXAMPLE))
    print(
        "\nA flat model cannot use a group's label, so it learns from those pictures as unlabelled.\n"
        "The gain varies with the choice of exact labels, and vanishes if every picture has one.\n\n"
        "An answer is a path with probabilities. The evidence of its concepts adds up to the decision:\n\n"
        f"  $ hastcw predict {folder} {picture} --evidence\n"
        f"  {answer}\n\n"
        "Try next:\n\n"
        f"  hastcw report {folder} --out report.html\n"
        "  hastcw train YOUR_PHOTOS --tree YOUR_ONTOLOGY.owl --out runs/mine"
    )
