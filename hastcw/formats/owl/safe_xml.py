"""Stream XML through expat, which opens nothing but the file that it is given, and refuse entity bombs."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from typing import IO, TypeVar
from xml.parsers import expat

from hastcw.errors import HastcwError
from hastcw.formats.owl.document import Document

XML = "http://www.w3.org/XML/1998/namespace"
XML_BASE, XML_LANG = XML + "base", XML + "lang"

MOST_ENTITY_CHARACTERS = 2000  # ontologies use entities to shorten namespaces
_MOST_GROWTH = 20
_CHUNK = 1 << 16
_REFERENCE = re.compile(r"&(?!#|(?:amp|lt|gt|quot|apos);)([^;]*);")

Handler = Callable[..., object]
T = TypeVar("T")


class SafeXml:
    """A parser with handlers for tags and text. A name is its namespace and local part, joined."""

    def __init__(self, document: Document, start: Handler, end: Handler, text: Handler | None = None) -> None:
        self._document = document
        self._entity_sizes: dict[str, int] = {}
        self._longest_entity = 0
        self._encoding = _foreign_encoding(document.file)
        self.parser = expat.ParserCreate("utf-8" if self._encoding else None, namespace_separator="")
        self.parser.buffer_text = True
        self.parser.specified_attributes = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = start, end
        self.parser.CharacterDataHandler = text
        self.parser.EntityDeclHandler = self._declare_entity
        self.parser.StartNamespaceDeclHandler = self._declare_prefix

    def stream(self, found: list[T]) -> Iterator[T]:
        """Parse the file, and after each piece pass on what the handlers have put in `found`."""
        read = growth = 0
        try:
            file = self._document.file
            if self._encoding:
                file = io.BytesIO(file.read().decode(self._encoding).encode())
            while chunk := file.read(max(_CHUNK, read - self.parser.CurrentByteIndex)):
                # The read grows with an unfinished token, which expat scans again from its start each time.
                read += len(chunk)
                growth += chunk.count(b"&") * self._longest_entity
                if growth > _MOST_GROWTH * read + (8 << 20):
                    raise self._bomb()
                self.parser.Parse(chunk)
                yield from found
                found.clear()
            self.parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, UnicodeError) as error:  # LookupError: an unknown encoding
            raise (self._bomb() if "amplification" in str(error) else SyntaxError(error)) from None
        yield from found

    def _declare_prefix(self, prefix: str | None, namespace: str | None) -> None:
        if namespace:
            self._document.prefixes.setdefault(prefix or "", namespace)

    def _declare_entity(self, name: str, _is_parameter: bool, value: str | None, *_where: str | None) -> None:
        if value is None:
            raise HastcwError(
                f"{self._document.path}, line {self.parser.CurrentLineNumber}: the XML entity '{name}' is external, "
                "and an ontology is never read from elsewhere. Put its text in the file."
            )
        inner = sum(self._entity_sizes.get(other, MOST_ENTITY_CHARACTERS) for other in _REFERENCE.findall(value))
        self._entity_sizes[name] = size = len(value) + inner
        self._longest_entity = max(self._longest_entity, size)
        if size > MOST_ENTITY_CHARACTERS:
            raise self._bomb()

    def _bomb(self) -> HastcwError:
        return HastcwError(
            f"{self._document.path}, line {self.parser.CurrentLineNumber}: its XML entities expand past the limit "
            f"({MOST_ENTITY_CHARACTERS:,} characters each, {_MOST_GROWTH} times the file in all), as in an entity "
            "bomb. If you trust the file, expand them with `xmllint --noent`."
        )


def _foreign_encoding(file: IO[bytes]) -> str | None:
    """The file's encoding, unless it is UTF-8 or UTF-16. Expat knows no other with several bytes to a character."""
    start = file.tell()
    head = file.read(200)
    file.seek(start)
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    declared = re.match(rb"""(?:\xef\xbb\xbf)?<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)""", head)
    return declared[1].decode() if declared and declared[1].upper() not in (b"UTF-8", b"UTF-16") else None
