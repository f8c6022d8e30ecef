import json
import subprocess
import sys
from pathlib import Path

import pytest

from hastcw.cli.app import main

EDGES = "child,parent\npome,food\ndessert,food\npear,pome\npear,dessert\napple,pome\ncake,dessert\n"


@pytest.fixture
def tree(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("food.csv").write_text(EDGES)

    def run(*arguments):
        main(["tree", "food.csv", *arguments])
        return capsys.readouterr()

    return run


def test_the_choice_of_a_parent_is_shown_and_can_be_pinned(tree):
    assert "pear: under pome; also a kind of dessert" in tree("--keep", "pear", "apple").out
    assert "pear: under dessert (pinned)" in tree("--keep", "pear", "apple", "--pin", "pear=dessert").out


def test_json_gives_every_parent_and_the_chosen_one(tree):
    concepts = json.loads(tree("--root", "pome", "--json").out)["concepts"]
    assert concepts[-1] == {"id": "pear", "name": "pear", "parent": "pome", "parents": ["dessert", "pome"]}


def test_a_search_shows_where_a_concept_is(tree):
    assert tree("--search", "APP").out == "apple\n    under food > pome\n"


def test_the_command_in_the_error_writes_a_map_that_can_be_passed_back(tree, capsys):
    for name in ["Apples", "Pear"]:
        Path("photos", name).mkdir(parents=True)
        Path("photos", name, "1.jpg").touch()
    with pytest.raises(SystemExit):
        tree("--labels", "photos")
    main(capsys.readouterr().err.splitlines()[-1].split()[1:])
    said = tree("--labels", "suggested.csv", "--json")
    assert json.loads(said.out)["labels"] == {"Apples": "apple", "Pear": "pear"}
    assert "guesses: Apples" in said.err


@pytest.mark.parametrize("arguments", [["--keep", "pear", "--out", "map.csv"], ["mine.yaml", "--out", "mine.yaml"]])
def test_neither_a_label_map_nor_a_source_is_overwritten(tree, capsys, arguments):
    Path(arguments[-1]).write_text("mine: [own]")
    with pytest.raises(SystemExit):
        tree(*arguments)
    assert "never overwritten" in capsys.readouterr().err
    assert Path(arguments[-1]).read_text() == "mine: [own]"


def test_reading_a_tree_imports_no_torch():
    ontology = Path(__file__).parents[2] / "ontologies/grocery.owl"
    script = "import sys; from hastcw.cli.app import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", script, "tree", ontology], capture_output=True, check=True)
    assert b"granny smith" in done.stdout
