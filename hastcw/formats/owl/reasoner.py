"""Classify an ontology with HermiT, the reasoner that comes with owlready2."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from importlib.metadata import distribution
from itertools import product
from pathlib import Path

from hastcw.errors import HastcwError, listing, warn
from hastcw.formats.owl.triples import IMPORTS, ONTOLOGY, OWL, SUBCLASS_OF, XSD, Literal, Node, Triple
from hastcw.graph.concept_graph import iri_end

LEAST_SECONDS = 20
STATEMENTS_A_SECOND = 500
SECONDS_VARIABLE = "HASTCW_REASON_SECONDS"

_is_vocabulary = re.compile(r"http://www\.w3\.org/[\w/.-]+#\w+", re.ASCII).fullmatch
_ALIAS = re.compile(r"urn:hastcw:\d+")


class Reasoner:
    """Takes the triples of every file, and gives the subclass triples that follow from them.

    HermiT would download imports and trips over odd characters, so it never sees the user's files: it is given their
    triples without the imports, and with a plain alias for each of their IRIs.
    """

    def __init__(self, source: Path) -> None:
        if not (java := shutil.which("java")):
            raise HastcwError(
                "--reason runs the HermiT reasoner, which needs Java, and there is no `java` on the PATH.\n"
                "Install it with `sudo apt install default-jre-headless`, `brew install openjdk` or from "
                "https://adoptium.net, or leave out --reason to use the hierarchy as the file states it."
            )
        self._java = str(Path(java).absolute())
        self._source = source
        self._aliases: dict[Node, str] = {}
        self._lines: list[str] = []

    def noting(self, triples: Iterable[Triple]) -> Iterator[Triple]:
        """Pass the triples on, and keep them to reason with."""
        for triple in triples:
            if triple[1] != IMPORTS and triple[2] != ONTOLOGY:
                self._lines.append(" ".join(map(self._written, triple)) + " .\n")
            yield triple

    def inferred(self) -> Iterator[Triple]:
        """Each satisfiable class with its direct superclasses."""
        iris = {alias.strip("<>"): node for node, alias in self._aliases.items() if isinstance(node, str)}
        output = self._classify(iris)
        axioms = [
            (kind, [iris.get(name, name) for name in re.findall("<(.*?)>", names)])
            for kind, names in re.findall(r"^\s*(SubClassOf|EquivalentClasses)\((.*)\)", output, re.MULTILINE)
        ]
        # HermiT names one class for each group of equivalent ones.
        group_of = {iri: group for kind, group in axioms if kind == "EquivalentClasses" for iri in group}
        unsatisfiable = set(group_of.get(OWL + "Nothing", ()))
        if names := sorted(map(iri_end, unsatisfiable - {OWL + "Nothing"})):
            warn(
                f"{self._source}: these classes are unsatisfiable (their axioms contradict each other), "
                f"so they keep only their stated parents: {listing(names)}"
            )
        for child, parent in (pair for kind, pair in axioms if kind == "SubClassOf" and pair[0] not in unsatisfiable):
            for each_child, each_parent in product(group_of.get(child, [child]), group_of.get(parent, [parent])):
                yield each_child, SUBCLASS_OF, each_parent

    def _written(self, term: Node | Literal) -> str:
        """The term in N-Triples."""
        if isinstance(term, Literal):
            if re.fullmatch("[A-Za-z0-9-]+", term.language):
                return f"{json.dumps(term.text)}@{term.language}"
            return f"{json.dumps(term.text)}^^{self._written(term.datatype or XSD + 'string')}"
        if isinstance(term, str) and _is_vocabulary(term):
            return f"<{term}>"
        number = len(self._aliases)
        return self._aliases.setdefault(term, f"<urn:hastcw:{number}>" if isinstance(term, str) else f"_:b{number}")

    def _classify(self, iris: dict[str, str]) -> str:
        hermit = Path(str(distribution("owlready2").locate_file("owlready2/hermit")))
        with tempfile.TemporaryDirectory() as folder:
            axioms = Path(folder, "axioms.nt")
            with axioms.open("w", encoding="ascii") as file:
                file.writelines(self._lines)
            command = [self._java, "-cp", f"{hermit}{os.pathsep}{hermit / 'HermiT.jar'}"]
            command += ["org.semanticweb.HermiT.cli.CommandLine", "--classify", "--ignoreUnsupportedDatatypes"]
            done = self._run([*command, axioms.as_uri()], folder)
        if "Inconsistent ontology" in done.stderr:
            raise HastcwError(
                f"{self._source} is inconsistent: its axioms contradict each other, so nothing can be inferred. "
                "Protégé can show which ones. Or leave out --reason."
            )
        if done.returncode or "It all went pear-shaped" in done.stderr:
            cause = _ALIAS.sub(lambda alias: iris[alias[0]], done.stderr.strip().partition("\n")[0])
            raise HastcwError(
                f"HermiT could not classify {self._source}: {cause[:300]}\n"
                "Classify it with another tool (`robot reason`) and give the result, or leave out --reason."
            )
        return done.stdout

    def _run(self, command: list[str], folder: str) -> subprocess.CompletedProcess[str]:
        """Some small ontologies would take HermiT for ever, so its time is limited by their size."""
        asked = os.environ.get(SECONDS_VARIABLE, "")
        seconds = int(asked) if asked.isdecimal() else LEAST_SECONDS + len(self._lines) // STATEMENTS_A_SECOND
        try:
            return subprocess.run(
                command, cwd=folder, timeout=seconds, capture_output=True, text=True, errors="replace"
            )
        except subprocess.TimeoutExpired:
            raise HastcwError(
                f"HermiT did not classify {self._source} within the limit of {seconds:,} seconds. Give it longer with "
                f"{SECONDS_VARIABLE}=3600, or give the ontology's reasoned release, or leave out --reason."
            ) from None
