"""NCBI's taxonomy dump (https://ftp.ncbi.nlm.nih.gov/pub/taxonomy/taxdump_readme.txt)."""

from collections.abc import Sequence
from pathlib import Path

from hastcw.formats.table import rows_in
from hastcw.formats.text import read_text
from hastcw.formats.text_tree import read_text_tree
from hastcw.graph.concept_graph import ConceptGraph

SYNONYMS = ("synonym", "equivalent name", "common name", "genbank common name")


def read_ncbi(path: Path, columns: Sequence[str] = ()) -> ConceptGraph:
    """The tree in `nodes.dmp`, with the names in the `names.dmp` beside it. Any other dump is a table like any."""
    if path.name.lower() != "nodes.dmp":
        return read_text_tree(path, columns)
    graph = read_text_tree(path, columns or ["id=1", "parent=2"])
    if (names := path.with_name("names.dmp")).is_file():
        for _, (id_, *cells) in rows_in(read_text(names), names):
            kind = cells[-1] if cells and id_ in graph.names else None
            if kind == "scientific name":
                graph.add(id_, cells[0])
            elif kind in SYNONYMS:
                graph.add(id_, synonyms=cells[:1])
    return graph
