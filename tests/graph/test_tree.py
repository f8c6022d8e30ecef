import numpy as np
import pytest
from hypothesis import given

from hastcw.errors import HastcwError
from hastcw.graph.tree import Concept, ConceptTree
from tests.trees import nested, orchard, random_trees


def test_axes_are_breadth_first():
    assert orchard().axes[:7] == ("Fruit", "Weed", "Apple", "Pear", "Mango", "Snake Weed", "Parkinsonia")


def test_a_concept_that_covers_every_image_gets_no_axis():
    nesting = {"Food": {"Fruit": ["Apple", "Pear"]}}
    assert nested(nesting).axes == ("Apple", "Pear")
    assert nested(nesting, {name: name for name in ["Food", "Apple", "Pear"]}).axes == ("Fruit", "Apple", "Pear")


def test_labels_are_found_in_any_case_and_with_any_separators():
    assert orchard().positions(np.array(["snake_weed", "Fruit", "SNAKE-WEED"])).tolist() == [5, 0, 5]


def test_a_class_label_outranks_the_id_of_a_concept_without_images():
    tree = nested({"Orange": ["Navel", "Blood"]}, {"Orange": "Navel", "Red": "Blood"})
    assert tree.positions(["Orange", "Red", "Navel"]).tolist() == [1, 2, 1]


def test_stray_labels_are_refused_with_their_rows_and_near_misses():
    with pytest.raises(HastcwError, match=r"rows 1, 2: 'Melros' matches no concept; did you mean Melrose"):
        orchard().positions(["Fuji", "Melros", "Melros"])


def test_class_numbers_are_told_from_names():
    with pytest.raises(HastcwError, match="class numbers"):
        orchard().positions([0, 1])


def test_every_fault_of_a_would_be_tree_is_reported_at_once():
    concepts = [Concept("a", "a", "b"), Concept("b", "b", "a"), Concept("c", "c", "x"), *[Concept("d", "d")] * 2]
    with pytest.raises(HastcwError, match=r"(?s)'d' is used 2.*unknown parent 'x'.*a > b > a.*unknown concept 'y'"):
        ConceptTree(concepts, {"label": "y"})


@given(random_trees())
def test_json_reads_back_the_same(tree):
    assert ConceptTree.from_json(tree.to_json()) == tree


@pytest.mark.parametrize("text", ['{"concepts": [{"id": "a", "na', '{"concepts": [{"id": 1}]}', '{"concepts": []}'])
def test_damaged_json_is_refused_by_name(text):
    with pytest.raises(HastcwError, match="saved is not a"):
        ConceptTree.from_json(text, "saved")
