"""From a concept's name, synonyms and definition to one vector, with any encoder of texts."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from hastcw.graph.concept_graph import Concept

_MOST_SYNONYMS = 5
_DEFINITION = 2
"""Its weight beside the name's. The synonyms together count for half a name."""
_SEPARATORS = re.compile(r"[\s_]+|(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[^\W\d]{2})-(?=[^\W\d]{2})")
_WORD = re.compile(r"(?<!\w)[^\W\d_]{2,}(?![\w:])|[^\W\d_a-zA-Z]")


def in_words(name: str) -> str:
    """A name as it would stand in a sentence, or nothing if it is only a code.

    >>> [in_words(name) for name in ("Granny-Smith", "snake_weed", "RoyalGala", "n01440764", "CL:0000236", "B cell")]
    ['Granny Smith', 'snake weed', 'Royal Gala', '', '', 'B cell']
    """
    spaced = _SEPARATORS.sub(" ", name).strip()
    return spaced if _WORD.search(spaced) and not re.fullmatch(r"[A-Za-z]+ \d{4,}", spaced) else ""


def concept_vectors(concepts: Sequence[Concept], embed: Callable[[list[str]], np.ndarray]) -> np.ndarray | None:
    """(concepts, width) Means of the embeddings of their wordings, and 0 for one with none. None if none has any."""
    entries = [(row, text, weight) for row, concept in enumerate(concepts) for text, weight in _wordings(concept)]
    if not entries:
        return None
    rows, texts, weights = zip(*entries, strict=True)
    shares = csr_array(
        (weights / np.bincount(rows, weights)[[*rows]], (rows, range(len(rows)))), (len(concepts), len(rows))
    )
    return shares @ embed(list(texts))


def _wordings(concept: Concept) -> Iterator[tuple[str, float]]:
    if name := in_words(concept.name):
        yield name, 1
    synonyms = [*filter(None, map(in_words, concept.synonyms))][:_MOST_SYNONYMS]
    yield from ((synonym, 0.5 / len(synonyms)) for synonym in synonyms)
    if in_words(concept.description):
        yield f"{name}: {concept.description}" if name else concept.description, _DEFINITION
