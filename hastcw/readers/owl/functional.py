"""OWL 2 functional syntax (https://www.w3.org/TR/owl2-syntax/), by way of OWL/XML, which has the same structure."""

from collections.abc import Iterator

from hastcw.readers.owl import horned_owl, owl_xml
from hastcw.readers.owl.document import Document
from hastcw.readers.owl.triples import STANDARD_PREFIXES, Triple


def triples(document: Document) -> Iterator[Triple]:
    # The standard lets a file use these undeclared, and horned-owl does not.
    prefixes = "".join(f"Prefix({name}:=<{iri}>)" for name, iri in STANDARD_PREFIXES.items())
    with document.text() as file:
        text = prefixes + file.read()
    return owl_xml.triples(horned_owl.converted(document, text, source="ofn", target="owx"))
