"""OWL 2 Manchester syntax (https://www.w3.org/TR/owl2-manchester-syntax/), by way of OWL/XML."""

import re
from collections.abc import Iterator

from hastcw.formats.owl import horned_owl, owl_xml
from hastcw.formats.owl.document import Document
from hastcw.formats.owl.triples import STANDARD_PREFIXES, Triple

# The keyword `that`, or else a string, IRI or comment, in which the word is only a word.
_THAT = re.compile(r"""("(?:[^"\\]|\\.)*+"|<[^\s<>]*+>|#[^\n]*)|(?<=\s)that(?=[\s(])""", re.DOTALL)


def triples(document: Document) -> Iterator[Triple]:
    # horned-owl lacks two things that the standard has: prefixes that need no declaration, and `that` for `and`.
    implied = {"": document.base + "#", **STANDARD_PREFIXES}
    prefixes = "".join(f"Prefix: {name}: <{iri}> " for name, iri in implied.items())
    with document.text() as file:
        text = prefixes + _THAT.sub(lambda match: match[1] or "and", file.read())
    return owl_xml.triples(horned_owl.converted(document, text, source="omn", target="owx"))
