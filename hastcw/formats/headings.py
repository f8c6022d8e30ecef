"""What published tables call their columns. Each list is in order of preference."""

import re
from collections.abc import Sequence

from hastcw.formats.table import Table
from hastcw.graph.names import fold, words

PARENT = (
    *("parent id", "parent", "parents", "parent name", "superclass", "subclass of", "is a", "broader", "parent ids"),
    *("parent name usage id", "parent taxon id", "parent tax id", "parent key", "parent code", "ancestry"),
    "parent name usage",
)
GROUP = ("supercategory", "superclasses", "hypernym", "hypernyms", "pid")
"""These, and other headings with the word "parent", hold either parents or the upper of two levels."""
ID = (
    *("child id", "child", "child name", "subclass", "narrower", "id", "class id", "concept id", "concept", "class"),
    *("taxon id", "identifier", "label name"),
)
NAME = ("name", "label", "preferred label", "pref label", "canonical name", "scientific name", "sci name")
TITLE = ("title", "term", "display name", "text")
"""Names too, where the ids are codes."""
CHILDREN = ("children", "child ids", "children ids", "subclasses", "hyponyms")
SYNONYMS = ("synonyms", "synonym", "alt label", "common name", "vernacular name")
DESCRIPTION = ("description", "definition")

CORE_RANKS = ("kingdom", "phylum", "family", "genus", "species")
RANKS = tuple(
    prefix + rank
    for rank in ("domain", "kingdom", "phylum", "class", "order", "family", "tribe", "genus", "species")
    for prefix in ("super", "", "sub", "infra")
)
KNOWN = frozenset(map(fold, [*PARENT, *GROUP, *ID, *NAME, *CHILDREN, *SYNONYMS, *DESCRIPTION, *RANKS]))

RELATION = ("relation", "relationship", "relation type", "predicate")
IS_A = ("", "is a", "subclass of", "broader", "parent", "child of", "hypernym")

_GROUPING = re.compile(r"level|tier|categor|group|parent|coarse|super|type|kind")
_HEADING = re.compile(
    r"(?:.* )?(?:sub|super)?(?:level|tier|category|categories|group|parent|type|kind|label|name|id|code)s?(?: ?\d+)?"
    r"|source|target|from|to|coarse|fine|title|term|path|lineage|variety|topic|department|section|division"
)
_DETAILS = frozenset(
    """id ids key code index idx no number count url uri iri link path file filename synonyms description definition
    note notes comment comments remarks author authority authorship rank depth""".split()  # noqa: SIM905
)


def plain(heading: str) -> str:
    """The heading in lower-case words, without its vocabulary, language or unit.

    >>> [plain(heading) for heading in ("skos:prefLabel@en", "http://rs.tdwg.org/dwc/terms/taxonID", "Class ID (int)")]
    ['pref label', 'taxon id', 'class id']
    """
    bare = re.sub(r"^\w+:(?:\S*[/#])?(?=\w)|@[\w-]+$|\s*\(.*\)$|^#\s*", "", heading[:200])
    return words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare))


def headed(table: Table, *names: str) -> int | None:
    """The place of the first of these names that heads a column."""
    header = [fold(plain(heading)) for heading in table.header]
    return next((header.index(fold(name)) for name in names if fold(name) in header), None)


def rank(heading: str) -> int | None:
    """How far down the ranks of biology a heading is, if it is one: `Genus` or `genus_name`."""
    word = fold(plain(heading).removesuffix(" name"))
    return RANKS.index(word) if word in RANKS else None


def ranked(header: Sequence[str]) -> list[tuple[int, int]]:
    """The rank and the place of each heading that is one, from the top down."""
    return sorted((at, place) for place, title in enumerate(header) if (at := rank(title)) is not None)


def is_known(cell: str) -> bool:
    """Whether this is a heading that gives its column a role."""
    return fold(plain(cell)) in KNOWN


def is_heading(cell: str) -> bool:
    """Whether this is what columns are called, and concepts are not."""
    return is_known(cell) or bool(_HEADING.fullmatch(plain(cell)))


def is_detail(heading: str) -> bool:
    """Whether the column says something about a concept, such as `taxon_id` or `Notes`, and is no level."""
    return plain(heading).rpartition(" ")[2] in _DETAILS


def is_code(heading: str) -> bool:
    return plain(heading).rpartition(" ")[2] in ("id", "code", "key")


def is_grouping(heading: str) -> bool:
    """Whether the heading says that its column is a level."""
    return rank(heading) is not None or bool(_GROUPING.search(plain(heading)))
