import pytest

import hastcw
from hastcw.graph.pruning import pruned
from hastcw.model.typed_labels import LabelReader
from tests.trees import nested, orchard

CODES = nested({"31-33": ["0111", "1.10", "1E5", "123456789012345", "1-2", "515112"], "twins": ["011", "11"]})


@pytest.mark.parametrize(
    ("label", "code"),
    [
        *[(saved, "0111") for saved in ("111", "111.0", "'0111")],
        *[(saved, "1.10") for saved in ("1.1", "1,1")],
        *[(saved, "1E5") for saved in ("1.00E+05", "100000")],
        *[(saved, "515112") for saved in ("515112.0", "515,112", "515 112,00", "5.15112E+05")],
        ("1.23457E+14", "123456789012345"),
        ("31-33", "31-33"),
        ("011", "011"),
        ("'11", "11"),
    ],
)
def test_a_code_is_recovered_from_what_a_spreadsheet_made_of_it(label, code):
    assert LabelReader(CODES, lambda: None, False).concepts(label) == (code,)


@pytest.mark.parametrize(
    ("label", "cause"),
    [("11", "ambiguous"), ("02-Jan", "date"), ("1/2/2026", "date"), ("515113", "no concept"), ("011|11", "several")],
)
def test_what_cannot_be_recovered_is_refused(label, cause):
    with pytest.raises(hastcw.HastcwError, match=cause):
        LabelReader(CODES, lambda: None, False).concepts(label)


def test_a_code_that_met_no_spreadsheet_means_itself():
    assert LabelReader(CODES, lambda: None, True).concepts("11") == ("11",)


def test_a_path_names_a_class_that_exists_or_else_makes_it():
    reader = LabelReader(orchard(), lambda: None, False)
    assert reader.concepts("fruit > pear > bosc") == reader.concepts("Fruit > Bosc") == ("Bosc",)
    (gala,), (namesake,), (root,) = map(reader.concepts, ["Apple > Gala", "Weed > Bosc", "> Stone"])
    assert [reader.tree[id_].parent for id_ in (gala, namesake, root, "Bosc")] == ["Apple", "Weed", None, "Pear"]
    assert reader.concepts("apple>gala") == reader.concepts("Gala") == (gala,)


def test_a_concept_that_was_pruned_comes_back_from_the_ontology():
    reader = LabelReader(pruned(orchard(), {name: name for name in ("Fuji", "Anjou", "Bosc")}), orchard, False)
    assert reader.concepts("Apple") == ("Fuji",)
    assert reader.concepts("melrose") == ("Melrose",)
    assert reader.tree["Melrose"].parent == "Fruit"
