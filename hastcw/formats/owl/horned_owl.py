"""Convert between OWL syntaxes with horned-owl.

It runs in a process of its own, because its parsers recurse: a deeply nested expression overflows the stack, which no
Python code can catch.
"""

import io
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace

from hastcw.formats.owl import rdf_xml
from hastcw.formats.owl.document import Document
from hastcw.formats.owl.triples import STANDARD_PREFIXES, Triple

# The prefixes go on a line of their own. Left in, they make it write IRI="rdfs:label", which is another IRI.
_PROGRAM = """
import json, sys, pyhornedowl
ontology = pyhornedowl.open_ontology_from_string(sys.stdin.buffer.read().decode(), sys.argv[1])
prefixes = dict(list(ontology.prefix_mapping))
for name in prefixes:
    ontology.prefix_mapping.remove_prefix(name)
sys.stdout.buffer.write((json.dumps(prefixes) + "\\n" + ontology.save_to_string(sys.argv[2])).encode())
"""
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
# The keyword `that`, or else a string, IRI or comment, in which the word is only a word.
_THAT = re.compile(r"""("(?:[^"\\]|\\.)*+"|<[^\s<>]*+>|#[^\n]*)|(?<=\s)that(?=[\s(])""", re.DOTALL)


def _converted(document: Document, text: str, *, source: str, target: str) -> Document:
    """The document, holding the text in another syntax. Both are named as horned-owl names them."""
    data = _NOT_IN_XML.sub(" ", text).encode()
    done = subprocess.run([sys.executable, "-P", "-c", _PROGRAM, source, target], input=data, capture_output=True)
    if done.returncode == 1:
        raise SyntaxError(_cause(done.stderr.decode(errors="replace"), data))
    if done.returncode:
        raise RecursionError
    output = io.BytesIO(done.stdout)
    document.prefixes.update(json.loads(output.readline()))
    return replace(document, file=output)


def all_triples(document: Document, text: str, syntax: str) -> Iterator[Triple]:
    """Every axiom of the text, as the triples that OWL 2 maps it to."""
    return rdf_xml.triples(_converted(document, text, source=syntax, target="rdf"))


def from_manchester(document: Document) -> Document:
    """Manchester syntax (https://www.w3.org/TR/owl2-manchester-syntax/) as OWL/XML."""
    # horned-owl lacks two things that the standard has: prefixes that need no declaration, and `that` for `and`.
    implied = {"": document.base + "#", **STANDARD_PREFIXES}
    prefixes = "".join(f"Prefix: {name}: <{iri}> " for name, iri in implied.items())
    with document.text() as file:
        text = prefixes + _THAT.sub(lambda match: match[1] or "and", file.read())
    return _converted(document, text, source="omn", target="owx")


def _cause(stderr: str, data: bytes) -> str:
    """The gist of horned-owl's error, which is a dump of a Rust structure."""
    if place := re.search(r"line_col: \w+\(\((\d+),", stderr):
        cause, line = "unexpected text or end of file", int(place[1])
    elif place := re.search(r'ValidityError\("(.*)", Byte\w+\((\d+)', stderr):
        cause, line = place[1], data.count(b"\n", 0, int(place[2])) + 1
    else:
        return stderr.strip().rpartition("\n")[2][:200]
    return f"{cause}: line {line}"
