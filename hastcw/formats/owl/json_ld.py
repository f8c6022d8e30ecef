"""JSON-LD (https://www.w3.org/TR/json-ld/)."""

import json
from collections.abc import Iterator
from typing import Any

from pyoxigraph import RdfFormat

from hastcw.errors import HastcwError
from hastcw.formats.owl import oxigraph
from hastcw.formats.owl.document import Document
from hastcw.formats.owl.triples import Triple


def triples(document: Document) -> Iterator[Triple]:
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
    return oxigraph.parse(document, text, RdfFormat.JSON_LD)
