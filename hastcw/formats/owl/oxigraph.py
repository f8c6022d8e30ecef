"""RDF text, parsed by Oxigraph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any

import pyoxigraph

from hastcw.formats.owl.document import Document
from hastcw.formats.owl.triples import Blank, Literal, Node, Triple


def parse(document: Document, text: str | IO[str], syntax: pyoxigraph.RdfFormat) -> Iterator[Triple]:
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
