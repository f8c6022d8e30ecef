"""`hastcw score`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path

import hastcw
from hastcw.cli.tree_options import TreeOptions
from hastcw.errors import HastcwError, refuse
from hastcw.outputs import output_file, write_csv
from hastcw.terminal import say


def score(
    source: Path,
    /,
    *,
    tree: list[Path] | None = None,
    options: TreeOptions | None = None,
    under: list[str] | None = None,
    json: bool = False,
    concepts: bool = False,
    csv: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Score how well a run, or any model's latent vectors, respects a concept tree.

    Args:
        source: A run folder, whose held-out samples are scored, or an .npz file with the arrays z and labels.
        tree: Ontologies or other hierarchies, or a run's tree.json. By default, the run's own tree.
        under: Score only what the labels and predictions say of these concepts and those below them.
        json: Print the scores as one flat JSON object.
        concepts: Print the table by concept, in place of the scores.
        csv: Save the table by concept in this CSV file.
        overwrite: Replace that file if it exists.
    """
    from hastcw.cli.score_table import print_concepts, print_scores

    options = options or TreeOptions()
    misuses = {
        "it does not exist; give a run folder or an .npz file": not source.exists(),
        "a file of latents needs --tree, such as --tree RUN/tree.json": source.is_file() and not tree,
        "the options that shape a tree need --tree": source.is_dir() and not tree and options != TreeOptions(),
        "--json holds no table by concept; save that with --csv FILE.csv": json and concepts,
    }
    refuse(f"{source} cannot be scored so", [misuse for misuse, found in misuses.items() if found])
    csv = csv and output_file(csv, [".csv"], overwrite=overwrite)
    run = None if source.is_file() else hastcw.load(source)
    latents = run.held_out if run else hastcw.Latents.load(source)
    against = run.tree if run and not tree else latents.as_trained(hastcw.load_tree(tree or [], **asdict(options)))
    try:
        scores = (run or latents).score(against, under=under or (), skip_unmatched=options.skip_unmatched)
    except HastcwError as fault:
        raise HastcwError(f"{source}: {fault}") from None

    if not run and scores.is_supported:
        say("Support counts for the ontology only if the model behind these latents was not trained on it.")
    if csv:
        write_csv(csv, map(asdict, scores.concepts))
        say(f"Saved the table by concept in {csv}")
    if json:
        print(dumps(scores.flat(), indent=1, allow_nan=False))
    elif concepts:
        print_concepts(scores)
    else:
        print_scores(scores, every_figure=True)
