import pytest

from hastcw.data.trees import load_tree
from hastcw.errors import HastcwError, HastcwWarning
from hastcw.graph.tree import Concept
from tests.graphs import parents_of


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "t.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_tree(tmp_path / "t.yaml")

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "Fruit:\n  Apple: [Fuji]\n  Mango:\n",
        "\ufeff---\r\n# a title\r\n\r\nFruit:\r\n  Apple: Fuji\r\n  Mango: null\r\n---\r\n",
        "- Fruit:\n  - Apple:\n    - Fuji\n  - Mango\n  -\n",
        '{"Fruit": {"Apple": {"Fuji": {}}, "Mango": []}}',
        "Fruit:\n  <<: {Apple: [Fuji]}\n  Mango: ~\n",
        "concepts:\n- name: Fruit\n  children:\n  - {Name: Apple, children: [Fuji]}\n  - Mango\n",
        "concepts: [{name: Fuji, parent: Apple}, {id: Apple, parents: Fruit}, {name: Fruit, children: Mango}]",
        "concepts: [{id: Fruit, children: [Apple, Mango]}, {id: Apple, children: [Fuji]}, {id: Fuji, children: []}]",
    ],
)
def test_each_way_of_typing_a_tree_reads_alike(read, text):
    assert parents_of(read(text)) == {"Fruit": None, "Apple": "Fruit", "Mango": "Fruit", "Fuji": "Apple"}


def test_every_scalar_is_text(read):
    names = ("no", "010", "1.10", "1.1", "null", "2001-01-01", "os.getcwd")
    assert read("no: [010, 1.10, 1.1, null, 2001-01-01, !!python/name:x os.getcwd]").names == names


def test_the_long_form_adds_ids_synonyms_and_descriptions(read):
    tree = read("concepts:\n- {id: 7, name: Pear, synonyms: [Pyrus], description: A pome., labels: [p1]}")
    assert (tree.concepts, tree.labels) == ((Concept("7", "Pear", None, (), ("Pyrus",), "A pome."),), {"p1": "7"})


def test_an_alias_repeats_a_branch(read):
    with pytest.warns(HastcwWarning, match="several branches"):
        tree = read("Plum: &states [well, ill]\nPear: *states")
    assert tree.classes == ("Plum/well", "Plum/ill", "Pear/well", "Pear/ill")


def test_a_comma_needs_brackets_or_quotes(read):
    with pytest.raises(HastcwError, match="line 1: put 'Fuji, Gala' in square brackets"):
        read("Apple: Fuji, Gala")
    assert read("Pear: 'Anjou, red'").classes == ("Anjou, red",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n  b: [x, x]\n  b:\n  c: [a]", r"(?s)'x' is repeated.*line 3: 'b' is repeated from line 2.*a > c > a"),
        ("a: [a]", "a cycle: a > a"),
        ("a: [b]\nb: [a]", "a cycle: a > b > a"),
        ("a:\n\tb:", "line 2.*spaces, not tabs"),
        ("a: [b, c", "not valid YAML"),
        ("? [a, b]\n: c", "a key must be a name"),
        ("a: &x [*x]", "refers to itself"),
        ("", "holds no tree"),
        ("404 Not Found", "holds no tree"),
        ("{}", "no concepts"),
        ("<!DOCTYPE html><html></html>", "web page"),
        ("a: [b]".encode("utf-16"), "UTF-8"),
        ("a: [b]".encode("utf-16-le"), "UTF-8"),
        ("concepts: [{name: a, kids: [b]}, a, {parent: a}]", r"(?s)'kids' is not a field.*repeated.*no name or id"),
        ("concepts: [{name: [a]}, {name: b, synonyms: {c: d}}]", r"(?s)takes one text.*takes a list"),
        ("concepts: [{name: a, children: [c]}, {name: b, children: [c]}]", "'c' is repeated"),
        ("concepts: [{name: a, parent: b}, {name: b, parent: a}]", "a cycle"),
    ],
)
def test_a_fault_is_refused_with_its_cause(read, text, message):
    with pytest.raises(HastcwError, match=r"(?s)t\.yaml.*" + message.removeprefix("(?s)")):
        read(text)


def nesting(levels):
    return "".join(f"{' ' * level}c{level}:\n" for level in range(levels))


def test_the_limit_is_200_levels(read):
    assert len(read(nesting(200))) == 200
    for text in [nesting(201), "[" * 1_000_000, f"a: &x {'[' * 150}{']' * 150}\nb: {'[' * 60}*x{']' * 60}"]:
        with pytest.raises(HastcwError, match="limit of 200"):
            read(text)


def test_an_alias_bomb_is_refused(read):
    bomb = "l0: &l0 [x]\n" + "".join(f"l{n + 1}: &l{n + 1} {{a: *l{n}, b: *l{n}}}\n" for n in range(60))
    with pytest.raises(HastcwError, match="aliases repeat more than the limit"):
        read(bomb)
