"""Turtle (https://www.w3.org/TR/turtle/) and JSON-LD (https://www.w3.org/TR/json-ld/), parsed by Oxigraph."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any

import pyoxigraph

from hastcw.errors import HastcwError
from hastcw.formats.owl.document import Document
from hastcw.formats.owl.triples import Blank, Literal, Node, Triple

MOST_NESTED_TERMS = 100

# A bracket of a triple term, or else a string, IRI, comment or escape, in which it is only text.
_BRACKET = re.compile(
    rb'''(<<)|(>>)|"""(?:[^"\\]|\\.|"(?!""))*+"""|"(?:[^"\\]|\\.)*+"|<[^>]*+>|#[^\r\n]*|\\.'''
    rb"""|'''(?:[^'\\]|\\.|'(?!''))*+'''|'(?:[^'\\]|\\.)*+'|(["'<])""",
    re.DOTALL,
)


def turtle_triples(document: Document) -> Iterator[Triple]:
    _check_nesting(document)
    with document.text() as text:
        yield from _parse(document, text, pyoxigraph.RdfFormat.TRIG)  # which holds Turtle, which holds N-Triples


def json_ld_triples(document: Document) -> Iterator[Triple]:
    def check_context(item: dict[str, Any]) -> None:
        contexts = [item.get("@import"), item.get("@context")]
        for context in contexts:
            if isinstance(context, list):
                contexts += context
            elif isinstance(context, str):
                raise HastcwError(
                    f"{document.path} takes its JSON-LD context from {context}, and reading never uses the network. "
                    "Put that context in the file, or download the ontology as Turtle or RDF/XML."
                )

    with document.text() as file:
        text = file.read()
    # Python's parser goes first because it stops at a depth that Oxigraph survives. The hook keeps nothing in memory.
    json.loads(text, object_hook=check_context)
    return _parse(document, text, pyoxigraph.RdfFormat.JSON_LD)


def _check_nesting(document: Document) -> None:
    """Oxigraph recurses on a triple term inside another, and overflows the stack."""
    brackets = sum(chunk.count(b"<<") for chunk in iter(lambda: document.file.read(1 << 20), b""))
    document.file.seek(0)
    if brackets > MOST_NESTED_TERMS:
        depth = 0
        for token in _BRACKET.finditer(document.file.read()):
            if token[3]:
                raise SyntaxError(f"a {token[3].decode()} at byte {token.start():,} is never closed")
            if (depth := max(0, depth + bool(token[1]) - bool(token[2]))) > MOST_NESTED_TERMS:
                raise HastcwError(
                    f"{document.path} nests triple terms (<< >>) deeper than the limit of {MOST_NESTED_TERMS}. "
                    "Remove them: they state no edge."
                )
        document.file.seek(0)


def _parse(document: Document, text: str | IO[str], syntax: pyoxigraph.RdfFormat) -> Iterator[Triple]:
    blanks: dict[str, Blank] = defaultdict(Blank)

    def node(term: Any) -> Node:
        if isinstance(term, pyoxigraph.NamedNode):
            return term.value
        return blanks[term.value] if isinstance(term, pyoxigraph.BlankNode) else Blank()  # or a quoted triple

    # Lenient, as published files hold IRIs and language tags that the standards forbid and other tools accept.
    quads = pyoxigraph.parse(text, syntax, base_iri=document.base, lenient=True)
    for subject, predicate, value, _ in quads:
        if isinstance(value, pyoxigraph.Literal):
            yield node(subject), predicate.value, Literal(value.value, value.language or "", value.datatype.value)
        else:
            yield node(subject), predicate.value, node(value)
    document.prefixes.update(quads.prefixes)
