"""Guess the concept that a label means, when it is no concept's name."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from rapidfuzz import fuzz, process

_LEAST_LIKENESS = 75
"""Out of 100, for one word to pass for another."""
_SHORTEST_STEM, _STEM_LIKENESS = 3, 80
"""`reg` passes for `regulatory`."""
_SPARE_WORDS = 0.3
"""What it costs a name to hold nothing but words that the label lacks, where lacking all of the label's costs 1."""
_SYNONYM = 0.97
"""A concept has many synonyms and one name, so a synonym is the more often alike by chance."""
_STEP = 0.05
"""What each edge costs that lies between a concept and those of the other labels."""


class Guesser:
    """Ranks concepts by how much of a label their names hold. A rare word counts for more."""

    def __init__(self, wordings: Iterable[tuple[str, str, bool]]) -> None:
        """From each name and synonym in lower case, with its concept's id and whether it is the name."""
        self._wordings = [(_terms(text), id_, 1 if is_name else _SYNONYM) for text, id_, is_name in wordings]
        self._holders: dict[str, list[int]] = defaultdict(list)
        for number, (terms, _, _) in enumerate(self._wordings):
            for term in terms:
                self._holders[term].append(number)
        self._vocabulary = list(self._holders)

    def fits(self, label: str) -> dict[str, float]:
        """Up to 1, for each concept that has any of the label's words. The best come first."""
        wanted, covered, used = 0.0, Counter[int](), Counter[int]()
        for term in _terms(label):
            alike = self._alike(term)
            likeness = {number: share for other, share in alike for number in self._holders[other]}
            wanted += (weight := self._rarity(len(likeness)))
            covered.update({number: weight * share for number, share in likeness.items()})
            used.update(likeness.keys())

        def fit(number: int) -> float:
            terms, _, weight = self._wordings[number]
            return weight * covered[number] / wanted - _SPARE_WORDS * max(1 - used[number] / len(terms), 0)

        best: dict[str, float] = {}
        for number in sorted(sorted(covered), key=fit, reverse=True):
            best.setdefault(self._wordings[number][1], fit(number))
        return best

    def _alike(self, term: str) -> list[tuple[str, float]]:
        """The words that may be meant, with the likeliest last. Codes such as CD4 and CD45 must agree."""
        found: dict[str, float] = dict.fromkeys(
            [term + "+", term + "−", term.rstrip("+−"), term.removesuffix("s")], _STEM_LIKENESS
        )
        if term.isalpha() and len(term) >= _SHORTEST_STEM:
            found |= {word: _STEM_LIKENESS for word in self._vocabulary if word.startswith(term)}
            if term not in self._holders:
                hits = process.extract(term, self._vocabulary, scorer=fuzz.ratio, score_cutoff=_LEAST_LIKENESS)
                found |= {word: score for word, score, _ in hits}
        found = {word: score for word, score in (found | {term: 100}).items() if word in self._holders}
        return sorted(((word, score / 100) for word, score in found.items()), key=lambda pair: pair[1])

    def _rarity(self, holders: int) -> float:
        return math.log(1 + len(self._wordings) / max(holders, 1))


def among_kin(fits: Mapping[str, float], kin: Sequence[str], parents_of: Callable[[str], Iterable[str]]) -> list[str]:
    """The ids, best first, once each has paid for its mean distance in the graph from the `kin`."""

    def heights(id_: str) -> dict[str | None, int]:
        """The steps up to each ancestor. None lies above the roots."""
        found: dict[str | None, int] = {}
        level, height = {id_}, 0
        while level:
            found |= dict.fromkeys(level, height)
            level, height = {parent for one in level for parent in parents_of(one)} - found.keys(), height + 1
        return found | {None: height}

    others = [*map(heights, kin)]

    def worth(id_: str) -> float:
        own = heights(id_)
        distances = [min(own[above] + other[above] for above in own.keys() & other.keys()) for other in others]
        return fits[id_] - _STEP * sum(distances) / max(len(distances), 1)

    return sorted(fits, key=worth, reverse=True)


def _terms(text: str) -> list[str]:
    """Each word once. A marker keeps its sign, however that is written.

    >>> _terms("cd4 positive cd8− t cell")
    ['cd4+', 'cd8−', 't', 'cell']
    """
    signed = re.sub(r"(?<=\d) ?negative\b", "−", re.sub(r"(?<=\d) ?positive\b", "+", text))
    return list(dict.fromkeys(re.findall(r"[^\s+−]+[+−]?", signed)))
