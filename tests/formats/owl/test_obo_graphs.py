import json

from tests.formats.owl.writers import NS, edges, names, read


def test_properties_individuals_and_other_relations_give_no_concept_or_edge(tmp_path):
    synonyms = [{"pred": "hasExactSynonym", "val": "exact"}, {"pred": "hasBroadSynonym", "val": "broad"}]
    graph = {
        "nodes": [
            {"id": "T:a", "lbl": "pear", "type": "CLASS", "meta": {"synonyms": synonyms}},
            {"id": "T:near", "lbl": "near", "type": "PROPERTY"},
            {"id": "T:i", "type": "INDIVIDUAL"},
        ],
        "edges": [
            {"sub": "T:a", "pred": "is_a", "obj": "T:b"},
            {"sub": "T:a", "pred": "T:near", "obj": "T:z"},
            {"sub": "T:near", "pred": "is_a", "obj": "T:related"},
            {"sub": "T:i", "pred": "type", "obj": "T:a"},
        ],
        "logicalDefinitionAxioms": [{"definedClassId": "T:a", "genusIds": ["T:c"], "restrictions": [None]}],
    }
    found = read(tmp_path, json.dumps({"graphs": [graph]}))
    assert (names(found), edges(found)) == ({"a": "pear"}, {("a", "b"), ("a", "c")})
    assert found.synonyms == {NS + "a": ("exact",)}
