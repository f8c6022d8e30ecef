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
    one = "--keep", "pear", "apple", "--parents", "one"
    assert "pear: under pome; also a kind of dessert" in tree(*one).out
    assert "pear: under dessert (pinned)" in tree(*one, "--pin", "pear=dessert").out
    assert "several parents: 1. All of them count" in tree().out


def test_json_gives_every_parent_and_the_chosen_one(tree):
    concepts = json.loads(tree("--root", "pome", "--parents", "one", "--json").out)["concepts"]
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
    with pytest.raises(SystemExit):
        tree("--labels", "suggested.csv")
    assert "guesses: Apples" in capsys.readouterr().err
    Path("checked.csv").write_bytes(Path("suggested.csv").read_bytes().replace(b"GUESS", b""))
    assert json.loads(tree("--labels", "checked.csv", "--json").out)["labels"] == {"Apples": "apple", "Pear": "pear"}


@pytest.mark.parametrize("name", ["map.csv", "mine.owl"])
def test_a_file_is_replaced_only_with_overwrite(tree, capsys, name):
    Path(name).write_text("a week of work")
    with pytest.raises(SystemExit):
        tree("--keep", "pear", "--out", name)
    assert ("--overwrite" in capsys.readouterr().err, Path(name).read_text()) == (True, "a week of work")
    tree("--keep", "pear", "--out", name, "--overwrite")
    assert "pear" in Path(name).read_text("utf-8")


def test_a_source_is_never_overwritten(tree, capsys):
    Path("mine.yaml").write_text("mine: [own]")
    with pytest.raises(SystemExit):
        tree("mine.yaml", "--out", "mine.yaml", "--overwrite")
    assert "never overwritten" in capsys.readouterr().err
    assert Path("mine.yaml").read_text() == "mine: [own]"


def test_reading_a_tree_imports_no_torch():
    ontology = Path(__file__).parents[2] / "ontologies/grocery.owl"
    script = "import sys; from hastcw.cli.app import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", script, "tree", ontology], capture_output=True, check=True)
    assert b"granny smith" in done.stdout
