"""Which reader a file needs: its extension says so where that is sure, and otherwise its first bytes."""

import re
from collections.abc import Sequence
from pathlib import Path

from hastcw.formats.json_tree import read_json_tree
from hastcw.formats.ncbi import read_ncbi
from hastcw.formats.newick_tree import read_newick
from hastcw.formats.ontology import read_ontology
from hastcw.formats.text_tree import TABLES, read_text_tree
from hastcw.formats.yaml_tree import read_yaml_tree
from hastcw.graph.concept_graph import ConceptGraph
from hastcw.graph.tree import ConceptTree

BY_EXTENSION = {
    **dict.fromkeys(TABLES, read_text_tree),
    **dict.fromkeys([".yaml", ".yml"], read_yaml_tree),
    ".dmp": read_ncbi,
}
NEWICK = (".nwk", ".newick", ".nw", ".nhx", ".tre", ".treefile", ".nex", ".nexus")
ONTOLOGIES = (".owl", ".rdf", ".rdfs", ".xml", ".ttl", ".nt", ".n3", ".trig", ".obo", ".ofn", ".omn", ".owx", ".jsonld")

_JSON = re.compile(r"""\s*(?:```\w*\s*)?(?:\{|\[\s*[\[{"\]])""")
_JSON_ONTOLOGY = re.compile(r'"@(?:context|id|graph)"\s*:|"graphs"\s*:\s*\[')
_NEWICK = re.compile(r"\s*(?:```\w*\s*)?(?:\[[^]]*\]\s*)?\((?![^\n]{0,20}\)[ \t]+\w[^\n;]*+\n)")
_ONTOLOGY = re.compile(
    r"\A(?:\x1f\x8b|\s*<|version https://git-lfs)|^[ \t]*(?:@prefix|@base|(?i:prefix\s+[\w.-]*:|base)\s*<|<\w+:\S*>\s*<"
    r"|(?:Prefix|Ontology)\s*\(|Prefix:\s*[\w.-]*:\s*<|Ontology:\s*<|format-version:|\[Term\])",
    re.MULTILINE,
)


def read_file(path: Path, columns: Sequence[str] = (), *, reason: bool = False) -> ConceptGraph | ConceptTree:
    """The hierarchy in a file of any format. `columns` bears on tables and records, and `reason` on ontologies."""
    extension = path.suffix.lower()
    if reader := BY_EXTENSION.get(extension):
        return reader(path, columns)
    with path.open("rb") as file:
        head = file.read(1 << 18).lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"").decode("latin-1")
    is_json = _JSON.match(head) or (extension == ".json" and not _ONTOLOGY.search(head))
    if is_json and not _JSON_ONTOLOGY.search(head) and (extension not in ONTOLOGIES or '"concepts"' in head):
        return read_json_tree(path, columns)
    if is_json or extension in ONTOLOGIES or _ONTOLOGY.search(head):
        return read_ontology(path, reason=reason)
    return read_newick(path) if extension in NEWICK or _NEWICK.match(head) else read_text_tree(path, columns)
