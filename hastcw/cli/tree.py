"""`hastcw tree`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from hastcw.cli.tree_options import TreeOptions
from hastcw.errors import HastcwError
from hastcw.outputs import output_file
from hastcw.terminal import say


def tree(
    sources: list[Path],
    /,
    *,
    options: TreeOptions | None = None,
    search: str | None = None,
    depth: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    out: Path | None = None,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Draw, search, prune or convert a concept tree.

    To see how your classes match an ontology, give your folder of images as --labels.

    Args:
        sources: Ontologies, tables, YAML, JSON, Newick, outlines or folders of images. Several are merged.
        search: List the concepts that have these words in a name or synonym.
        depth: Draw every concept down to this level.
        out: Write the tree (.yaml, .owl or .json), or a label map with suggestions for near misses (.csv).
        overwrite: Replace the file at --out.
        json: Print the tree as JSON.
    """
    from hastcw.data.trees import WRITERS, load_tree, save_label_map, save_tree
    from hastcw.graph.drawing import WHOLE, draw, draw_choices, draw_places, summary

    options = options or TreeOptions()
    out = out and output_file(out, [*WRITERS, ".csv"], overwrite=overwrite)
    if out and out.suffix.lower() == ".csv":
        whole = load_tree(sources, root=options.root, tree_columns=options.tree_columns, reason=options.reason)
        say(save_label_map(whole, options.labels, options.keep, out))
        return

    loaded = load_tree(sources, **asdict(options))
    if out:
        save_tree(loaded, out)
        say(f"Wrote {out}")
    if json:
        print(loaded.to_json())
    elif search is not None:
        if not (hits := loaded.lookup.search(search)):
            raise HastcwError(loaded.lookup.fault(search))
        print(draw_places(loaded, hits))
    else:
        print("\n\n".join(filter(None, [draw(loaded, depth), summary(loaded), draw_choices(loaded)])))
        if depth is None and len(loaded) > WHOLE:
            say("(+N) counts the concepts not drawn. See them with --root CONCEPT, --depth N or --search TEXT.")
