"""Find the local file that an import names. Nothing is ever downloaded."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import url2pathname

from hastcw.errors import HastcwError
from hastcw.formats.owl.document import open_document
from hastcw.formats.owl.safe_xml import XML_BASE, SafeXml

_CATALOG = "catalog-v001.xml"
_SUFFIXES = ("", ".owl", ".rdf", ".ttl", ".owx", ".ofn", ".omn", ".obo", ".nt", ".jsonld")


def find_import(iri: str, source: Path) -> Path | None:
    """The file that the source's catalog gives for the IRI, or else one beside it that is named after the IRI."""
    files = filter(os.path.isfile, _candidates(iri, source.parent.resolve()))
    try:
        return next((file for file in files if not file.samefile(source)), None)
    except HastcwError:
        raise
    except ValueError:  # the IRI is no URL
        return None


def _candidates(iri: str, folder: Path) -> Iterator[Path]:
    if (folder / _CATALOG).is_file():
        yield from filter(None, map(_local_path, _catalog_entries(iri, folder / _CATALOG)))
    if (path := _local_path(urljoin(folder.as_uri() + "/", iri))) and path.is_relative_to(folder):
        yield path
    name = Path(unquote(iri.rstrip("#/"))).name
    yield from (folder / (name + suffix) for suffix in _SUFFIXES)


def _local_path(url: str) -> Path | None:
    scheme, host, path, _, _ = urlsplit(url)
    return Path(os.path.normpath(url2pathname(path))) if scheme == "file" and not host else None


def _catalog_entries(iri: str, catalog: Path) -> list[str]:
    """Where an OASIS XML catalog, as Protégé and the ODK write it, says that the IRI is."""
    bases, found = [catalog.as_uri()], []

    def start(tag: str, attributes: dict[str, str]) -> None:
        bases.append(urljoin(bases[-1], attributes.get(XML_BASE, "")))
        if attributes.get("name") == iri and "uri" in attributes:
            found.append(urljoin(bases[-1], attributes["uri"]))
        elif (prefix := attributes.get("uriStartString")) and iri.startswith(prefix):
            found.append(urljoin(bases[-1], attributes.get("rewritePrefix", "") + iri.removeprefix(prefix)))

    with open_document(catalog) as document:
        try:
            return list(SafeXml(document, start, lambda _: bases.pop()).stream(found))
        except SyntaxError as error:
            raise HastcwError(f"{catalog} is not valid XML: {error}. Mend it or move it away.") from None
