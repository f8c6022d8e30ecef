"""OWL 2 functional syntax (https://www.w3.org/TR/owl2-syntax/).

horned-owl refuses a whole file over one odd IRI or language tag, which the OWL API writes as it finds them. So the
brackets are read here, and horned-owl only translates the logic for the reasoner.
"""

import re
from collections.abc import Iterator
from typing import Any

from hastcw.formats.owl import horned_owl
from hastcw.formats.owl.axioms import disjointness_triples, hierarchy_triples
from hastcw.formats.owl.document import Document
from hastcw.formats.owl.triples import PLAIN_LITERAL, STANDARD_PREFIXES, Blank, Literal, Triple, expand

_TOKEN = re.compile(
    r"""(?:\s|\#[^\n]*)*+ (?:
        (?P<prefix> Prefix \s*\(\s* (?P<short>[^\s:]*): \s*=\s* <(?P<long>[^>]*)> \s*\) )
      | (?P<open> \w*+ ) \s*+\(
      | (?P<close> \) )
      | <(?P<iri> [^>\n]* )>
      | (?P<literal> "(?P<text>(?:[^"\\]++|\\.)*+)"
          (?: \s*@(?P<language>[\w-]*) | \s*\^\^\s*(?P<datatype><[^>]*>|[^\s()]+) )? )
      | (?P<name> [^\s()<>":]*+ : [^\s()<>"]*+ )
      | (?P<number> \d+ )
      | (?P<end> \Z )
      | (?P<stray> \S{1,40} )
    )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r'\\(["\\])')


def triples(document: Document) -> Iterator[Triple]:
    with document.text() as file:
        text = file.read()
    brackets: list[list[Any]] = [[]]  # those that are open, within one for the file
    for token in _TOKEN.finditer(text):
        try:
            if axiom := _take(token, brackets, document.prefixes):
                yield from hierarchy_triples(axiom)
                if document.all_axioms:
                    yield from disjointness_triples(axiom)
        except SyntaxError as error:
            line = text.count("\n", 0, token.end()) + 1
            raise SyntaxError(f"{error}: line {line}") from None
    if document.all_axioms:
        # The standard lets a file use these undeclared, and horned-owl does not.
        prefixes = "".join(f"Prefix({name}:=<{iri}>)" for name, iri in STANDARD_PREFIXES.items())
        yield from horned_owl.all_triples(document, prefixes + text, "ofn")


def _take(token: re.Match[str], brackets: list[list[Any]], prefixes: dict[str, str]) -> list[Any] | None:
    """Put the token in the open bracket, and return the axiom that it ends, if any."""
    match token.lastgroup:
        case "open":
            brackets.append([token["open"]])
        case "close" if len(brackets) > 1:
            closed = brackets.pop()
            if len(brackets) <= 2:
                return closed
            if closed[0] != "Annotation":
                brackets[-1].append(closed)
        case "iri":
            brackets[-1].append(token["iri"])
        case "name":
            brackets[-1].append(Blank() if token["name"].startswith("_:") else expand(token["name"], prefixes))
        case "literal":
            datatype = PLAIN_LITERAL if (token["datatype"] or "").rstrip(">").endswith("PlainLiteral") else ""
            brackets[-1].append(Literal(_ESCAPE.sub(r"\1", token["text"]), token["language"] or "", datatype))
        case "prefix":
            prefixes[token["short"]] = token["long"]
        case "end" if len(brackets) > 1:
            raise SyntaxError(f"the file ends before {brackets[-1][0]}(… is closed")
        case "stray" | "close" as kind:
            raise SyntaxError(f"{token[kind]!a} is not expected")
    return None
