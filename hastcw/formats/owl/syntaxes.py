"""The list of syntaxes, and how each is told from a file's first bytes: the extension says little."""

import re
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import NamedTuple

from hastcw.errors import HastcwError
from hastcw.formats.owl.document import Document
from hastcw.formats.owl.triples import Triple


class Syntax(NamedTuple):
    name: str
    reader: str  # the function that gives a document's triples; its module is imported only when the syntax is met
    start: str  # a regular expression
    endings: bytes = b""  # where a cut file may still parse: the bytes that a whole one ends in


_COMMENTS = r"(?:\s|[#!][^\r\n]*+)*+"
_XML_PROLOG = r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^[>]*+(?:\[.*?\]\s*)?>)*+"
_OBO = r"(?:format-version:|(?:[\w-]+:.*?[\r\n])?\[(?:Term|Typedef)\])"
_TURTLE = r"(?:[<[(]|\w*:\w|@?(?i:prefix|base|version)\b)"

# The first that fits is taken.
SYNTAXES = [
    Syntax("OWL/XML", "owl_xml:triples", _XML_PROLOG + r"<(?:[\w.-]+:)?Ontology\s(?![^>]*:about\s*=)"),
    Syntax("RDF/XML", "rdf_xml:triples", r"\s*+<(?:[?!]|[\w.:-]+\s)"),
    Syntax("OBO Graphs JSON", "obo_graphs:triples", r'\s*+\{.*?"graphs"\s*:\s*\['),
    Syntax("JSON-LD", "oxigraph:json_ld_triples", r"\s*+(?:\[\s*+)?\{"),
    Syntax("OWL functional syntax", "functional:triples", _COMMENTS + r"(?:Prefix|Ontology)\s*\("),
    Syntax("Manchester syntax", "owl_xml:manchester_triples", _COMMENTS + r"(?:Prefix|Ontology|Class):", b"\r\n"),
    Syntax("OBO", "obo:triples", _COMMENTS + _OBO, b"\r\n"),
    Syntax("Turtle or N-Triples", "oxigraph:turtle_triples", _COMMENTS + _TURTLE, b"\r\n.}"),
]

# What is often downloaded in place of an ontology.
_MISTAKES = {
    r"[\s]*\Z": "is empty. Download or save it again",
    _XML_PROLOG + r"<(?i:!doctype\s+html|html|head|body|meta|script|div)[\s>]": (
        "is a web page (HTML), not an ontology. Download the file itself: on GitHub, that is the Raw button"
    ),
    r"version https://git-lfs": "is a Git LFS pointer, not the ontology itself. Run `git lfs pull`",
    r"PK\x03\x04": "is a zip archive. Unpack it, and give the ontology that it holds",
}


def syntax_of(document: Document) -> Syntax:
    # Without its byte-order mark and zeros, UTF-16 starts like any other text.
    head = document.file.read(1 << 18).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").decode("latin-1")
    document.file.seek(0)
    for start, mistake in _MISTAKES.items():
        if re.match(start, head, re.DOTALL):
            raise HastcwError(f"{document.path} {mistake}.")
    for syntax in SYNTAXES:
        if re.match(syntax.start, head, re.DOTALL):
            return syntax
    raise HastcwError(
        f"{document.path} starts with {head.lstrip()[:30]!a}, which is no ontology syntax that can be read: "
        f"{', '.join(syntax.name for syntax in SYNTAXES)}. If it is no ontology, change its extension."
    )


def triples_of(document: Document, syntax: Syntax) -> Iterator[Triple]:
    """The document's triples. What a parser raises becomes a message that names the file."""
    try:
        yield from resolve_name(f"{__package__}.{syntax.reader}")(document)
    except HastcwError:
        raise
    except UnicodeError:
        raise HastcwError(f"{document.path} is not UTF-8 text, or is cut short. Save it as UTF-8.") from None
    except RecursionError:
        raise HastcwError(
            f"{document.path} is nested too deeply, or is too large, to be read as {syntax.name}. "
            "RDF/XML has no such limit."
        ) from None
    except (SyntaxError, ValueError) as error:
        raise HastcwError(
            f"{document.path} is not valid {syntax.name}: {str(error)[:300]}.\n"
            "If it is truncated, download it again. Otherwise mend it at that place."
        ) from None
