"""Turtle (https://www.w3.org/TR/turtle/), and N-Triples, which is a part of it."""

from collections.abc import Iterator

from pyoxigraph import RdfFormat

from hastcw.formats.owl import oxigraph
from hastcw.formats.owl.document import Document
from hastcw.formats.owl.triples import Triple


def triples(document: Document) -> Iterator[Triple]:
    with document.text() as text:
        yield from oxigraph.parse(document, text, RdfFormat.TRIG)  # Turtle, with named graphs allowed
