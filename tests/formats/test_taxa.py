import json

import pytest

from hastcw import load_tree

pytestmark = pytest.mark.filterwarnings("ignore::hastcw.errors.HastcwWarning")

EDGES = {("Malus", "Rosaceae"), ("Pyrus", "Rosaceae"), ("Malus pumila", "Malus"), ("Pyrus nivalis", "Pyrus")}
CHECKLISTS = {
    "ranks, and synonyms by name": """taxonomicStatus,family,genus,scientificName,acceptedNameUsage
        accepted,Rosaceae,Malus,Malus pumila,Malus pumila Mill.
        ,Rosaceae,Pyrus,Pyrus nivalis,
        homotypicSynonym,Rosaceae,Pyrus,Pyrus malus,Malus pumila Mill.
        misapplied,Rosaceae,Pyrus,Sorbus aria,Pyrus nivalis""",
    "ranks beside an empty column of parents": """ID,parentID,family,genus,scientificName,acceptedNameUsageID
        1,,Rosaceae,Malus,Malus pumila,1
        2,,Rosaceae,Pyrus,Pyrus nivalis,2
        3,,Rosaceae,Pyrus,Pyrus malus,1.0""",
    "parents by full name": """scientificName,scientificNameAuthorship,parentNameUsage,acceptedNameUsage
        Rosaceae Juss.,Juss.,,
        Malus Mill.,Mill.,Rosaceae Juss.,
        Pyrus L.,L.,Rosaceae Juss.,Pyrus L.
        Malus pumila Mill.,Mill.,Malus Mill.,
        Pyrus nivalis Jacq.,Jacq.,Pyrus L.,
        Pyrus malus L.,L.,Pyrus L.,Malus pumila Mill.""",
    "parents by id, one a synonym": """taxonID,parentNameUsageID,acceptedNameUsageID,scientificName,taxonomicStatus
        1,,,Rosaceae,accepted
        2,1,,Malus,accepted
        3,1,,Pyrus,accepted
        4,1,3,Pirus,synonym
        5,2,,Malus pumila,accepted
        6,4,,Pyrus nivalis,doubtful
        7,3,5,Pyrus malus,invalid
        8,3,,Sorbus aria,synonym""",
    "ColDP, with a taxon that only its ranks place": """col:ID,col:parentID,col:status,col:scientificName,family,genus
        A,,accepted,Rosaceae,,
        B,A,accepted,Malus,,
        C,A,provisionally accepted,Pyrus,,
        D,B,accepted,Malus pumila,Rosaceae,Pyrus
        E,,accepted,Pyrus nivalis,Rosaceae,Pyrus
        F,D,ambiguous synonym,Pyrus malus,,
        G,,bare name,Sorbus aria,,""",
}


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
