import subprocess
import sys

import pytest

from hastcw import HastcwError
from tests.formats.owl.writers import NS, as_owl_xml, as_rdf_xml, names, read

LAUGHS = ['<!ENTITY e0 "ha">', *(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 11))]
BOMBS = {
    "nested": ("".join(LAUGHS), "&e10;"),
    "declared backwards": ("".join(reversed(LAUGHS)), "&e10;"),
    "hidden in character references": ("".join(LAUGHS).replace("&", "&#38;"), "&e10;"),
    "one long": (f'<!ENTITY e "{"a" * 100_000}">', "&e;" * 100_000),
    "one used often": (f'<!ENTITY e "{"a" * 1900}">', "&e;" * 1_000_000),
}
CAPPED = """
import resource, sys, pathlib
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
from hastcw.formats.ontology import read_ontology
for path in sys.argv[1:]:
    try:
        read_ontology(pathlib.Path(path))
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(("entities", "use"), BOMBS.values(), ids=BOMBS)
def test_an_entity_bomb_is_refused_within_a_gibibyte(tmp_path, entities, use):
    prolog = f"<!DOCTYPE o [{entities}]>"
    texts = {
        "text": as_rdf_xml(f"<owl:Class><rdfs:label>{use}</rdfs:label></owl:Class>", prolog=prolog),
        "attribute": as_rdf_xml(f'<owl:Class rdf:about="{use}"/>', prolog=prolog),
        "owl_xml": prolog + as_owl_xml(f'<Declaration><Class IRI="{use}"/></Declaration>'),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    said = subprocess.check_output([sys.executable, "-c", CAPPED, *tmp_path.iterdir()], text=True)
    assert said.count("entity bomb") == 3


def test_entities_that_shorten_namespaces_are_expanded(tmp_path):
    prolog = f'<!DOCTYPE rdf:RDF [<!ENTITY obo "{NS[:-2]}"><!ENTITY t "&obo;T_">]>'
    assert list(names(read(tmp_path, as_rdf_xml('<owl:Class rdf:about="&t;a"/>', prolog=prolog)))) == ["a"]


def test_an_external_entity_is_refused(tmp_path):
    (other := tmp_path / "other.txt").write_text("text")
    prolog = f'<!DOCTYPE rdf:RDF [<!ENTITY x SYSTEM "{other.as_uri()}">]>'
    with pytest.raises(HastcwError, match="line 2: the XML entity 'x' is external"):
        read(tmp_path, as_rdf_xml("<owl:Class><rdfs:label>&x;</rdfs:label></owl:Class>", prolog=prolog))


@pytest.mark.parametrize("encoding", ["Shift_JIS", "GB2312", "EUC-KR", "Big5", "UTF-32", "UTF-16", "utf8"])
def test_a_file_is_read_in_the_encoding_that_it_declares(tmp_path, encoding):
    text = as_rdf_xml(f'<owl:Class rdf:about="{NS}a"><rdfs:label>梨</rdfs:label></owl:Class>')
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + text[text.index("<rdf:RDF") :]
    assert names(read(tmp_path, text.encode(encoding))) == {"a": "梨"}
