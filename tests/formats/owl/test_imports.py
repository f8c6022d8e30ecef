import pytest

from hastcw import HastcwError, HastcwWarning
from tests.formats.owl import writers
from tests.formats.owl.writers import Term, as_turtle, edges, read

pytestmark = pytest.mark.filterwarnings("error")

IRI = "http://example.invalid/upper"
UPPER = writers.obo([Term("b", "b", ["c"]), Term("c", "c")])
BOTH = {("a", "b"), ("b", "c")}


def importing(iri):
    return as_turtle(f"<http://example.invalid/main> a owl:Ontology ; owl:imports <{iri}> . :a rdfs:subClassOf :b .")


def catalog(entries):
    return f'<catalog xmlns="urn:oasis:names:tc:entity:xmlns:xml:catalog">{entries}</catalog>'


@pytest.mark.parametrize(
    "text",
    [
        importing(IRI),
        importing("upper.obo"),
        writers.as_functional(f"Import(<{IRI}>) SubClassOf(:a :b)"),
        writers.as_manchester(f"Import: <{IRI}>\nClass: :a SubClassOf: :b"),
        writers.owl_xml([Term("a", "a", ["b"])]).replace("<Declaration>", f"<Import>{IRI}</Import><Declaration>"),
        f"import: {IRI}.obo\n[Term]\nid: T:a\nis_a: T:b\n",
    ],
    ids=["Turtle", "relative", "functional", "Manchester", "OWL/XML", "OBO"],
)
def test_an_import_is_followed_to_a_file_beside_the_source(tmp_path, text):
    (tmp_path / "upper.obo").write_text(UPPER)
    assert edges(read(tmp_path, text)) == BOTH


@pytest.mark.parametrize(
    "entries",
    [
        f'<uri name="{IRI}" uri="my%20imports/upper"/>',
        f'<group xml:base="my imports/"><uri name="{IRI}" uri="upper"/></group>',
        '<rewriteURI uriStartString="http://example.invalid/" rewritePrefix="my imports/"/>',
    ],
)
def test_an_import_is_followed_through_the_catalog(tmp_path, entries):
    (tmp_path / "my imports").mkdir()
    (tmp_path / "my imports" / "upper").write_text(UPPER)
    (tmp_path / "catalog-v001.xml").write_text(catalog(entries))
    assert edges(read(tmp_path, importing(IRI))) == BOTH


def test_files_that_import_each_other_are_each_read_once(tmp_path):
    (tmp_path / "upper.obo").write_text("import: ontology.owl\n" + UPPER)
    assert edges(read(tmp_path, importing(IRI))) == BOTH


@pytest.mark.parametrize("iri", [IRI, "http://example.invalid/ontology.owl", "http://example.invalid/" + "x" * 300])
def test_an_import_that_is_not_here_gets_a_warning(tmp_path, iri):
    with pytest.warns(HastcwWarning, match=f"imports {iri}, which is not here"):
        assert edges(read(tmp_path, importing(iri))) == {("a", "b")}


def test_an_import_that_is_no_url_gets_a_warning(tmp_path):
    with pytest.warns(HastcwWarning, match="not here"):
        read(tmp_path, "import: http://[unclosed\n" + UPPER)


def test_a_file_in_another_folder_is_not_read_without_the_catalog(tmp_path):
    (elsewhere := tmp_path / "upper.obo").write_text(UPPER)
    (folder := tmp_path / "project").mkdir()
    with pytest.warns(HastcwWarning, match="not here"):
        assert edges(read(folder, importing(elsewhere.as_uri()))) == {("a", "b")}


@pytest.mark.parametrize("name", ["upper.owl", "catalog-v001.xml"])
def test_a_damaged_import_or_catalog_is_named(tmp_path, name):
    (tmp_path / name).write_text("<cut short")
    with pytest.raises(HastcwError, match=f"{name} is not valid"):
        read(tmp_path, importing(IRI))
