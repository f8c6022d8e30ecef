import json

import pytest

from hastcw import load_tree
from tests.formats.hierarchies import CHECKLISTS

pytestmark = pytest.mark.filterwarnings("ignore::hastcw.errors.HastcwWarning")

EDGES = {("Malus", "Rosaceae"), ("Pyrus", "Rosaceae"), ("Malus pumila", "Malus"), ("Pyrus nivalis", "Pyrus")}


@pytest.mark.parametrize("suffix", [".csv", ".json"])
@pytest.mark.parametrize("name", CHECKLISTS)
def test_only_accepted_taxa_are_concepts_and_only_synonyms_mean_them(tmp_path, name, suffix):
    header, *rows = (line.strip().split(",") for line in CHECKLISTS[name].splitlines())
    records = json.dumps([dict(zip(header, row, strict=True)) for row in rows])
    (path := tmp_path / f"taxa{suffix}").write_text(records if suffix == ".json" else CHECKLISTS[name])
    tree = load_tree(path)
    assert {(concept.name, tree[parent].name) for concept in tree for parent in concept.parents} == EDGES
    assert len(tree) == 5
    assert [tree[id_].name for id_ in tree.meanings("Pyrus malus")] == ["Malus pumila"]
    assert tree.meanings("Sorbus aria") == []


def test_a_pro_parte_synonym_is_ambiguous(tmp_path):
    (tmp_path / "t.csv").write_text(
        "taxonID,parentNameUsageID,acceptedNameUsageID,scientificName\n1,,,A\n2,1,,B\n3,1,,C\n4,,2 | 3,D"
    )
    assert load_tree(tmp_path / "t.csv").meanings("D") == ["2", "3"]
