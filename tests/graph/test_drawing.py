from hastcw import load_tree
from hastcw.graph.drawing import draw
from hastcw.graph.tree import Concept, ConceptTree
from tests.graphs import graph_of
from tests.trees import nested, orchard


def test_a_small_tree_is_drawn_whole_with_labels_that_differ_from_names():
    tree = nested({"Fruit": {"Apple": ["Fuji"], "Mango": None}, "Weed": None}, {"fuji": "Fuji", "Kent": "Mango"})
    assert draw(tree) == "Fruit\n├── Apple\n│   └── Fuji\n└── Mango  [Kent]\nWeed"


def test_a_depth_counts_what_it_hides():
    assert draw(orchard(), depth=1) == "Fruit  (+7)\nWeed  (+2)"


def test_a_wide_tree_fits_a_terminal_and_shows_its_largest_branch():
    nesting = {f"small {n}": None for n in range(3000)} | {"large": [f"leaf {n}" for n in range(500)]}
    lines = draw(nested(nesting)).splitlines()
    assert (lines[0], lines[13], lines[-1]) == ("large", "└── ... and 488 more", "... and 2,989 more")
    assert len(lines) == 26


def test_a_name_cannot_control_the_terminal():
    assert draw(ConceptTree([Concept("a", "\x1b[2J[bold]a\nb")])) == " [2J[bold]a b"


def test_under_its_other_parents_a_concept_points_to_where_it_is_drawn():
    tree = load_tree(graph_of("Fuji < Apple < Fruit", "Apple < Red"), parents="all")
    assert draw(tree) == "Fruit\n└── Apple\n    └── Fuji\nRed\n└── Apple → Fruit"
    assert tree.classes == ("Fuji",)
