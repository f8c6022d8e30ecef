import shlex

import pytest

from hastcw import HastcwError, HastcwWarning, load_tree
from tests.formats.hierarchies import EDGES, OTHERS, TABLES, rows

pytestmark = pytest.mark.filterwarnings("ignore::hastcw.errors.HastcwWarning")


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, text, columns=None):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_tree(tmp_path / name, tree_columns=columns)

    return write_and_read


def edges(tree):
    assert len(tree) == len({end for c in tree for end in (c.id, *c.parents) if c.parents})
    return {(concept.name, tree[parent].name) for concept in tree for parent in concept.parents}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_says_how_it_was_read_in_words_that_can_be_given_back(read, capsys, name):
    assert edges(read(name, TABLES[name])) == EDGES
    columns = shlex.split(capsys.readouterr().err.partition("--tree-columns")[2])
    assert columns
    assert edges(read(name, TABLES[name], columns)) == EDGES


@pytest.mark.parametrize("name", OTHERS)
def test_each_format_gives_the_same_tree(read, name):
    assert edges(read(name, OTHERS[name])) == EDGES


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("t.csv", "variety,kind,group\nFuji,Apple,Fruit\nGala,Apple,Fruit\n,Mango,Fruit", ["Group", "kind", 1]),
        ("t.csv", rows("{id},{parent},{name}"), {"id": 1, "parent": 2, "name": 3}),
        ("t.csv", rows("{id},{parent},{name}", "Nr,Oberbegriff,Begriff"), ["id=nr", "parent=2", "name=3"]),
        ("t.csv", rows("{name},{id},{parent}", "Begriff,Nr,Über"), ["name=Begriff", "parent=über"]),
        ("t.csv", "code,title\nA,Fruit\nA0,Apple\nA0.1,Fuji\nA0.2,Gala\nA1,Mango", "code=code"),
        ("t.txt", rows("{id} {parent} {name}", root="0"), ["id=1", "parent=2", "name=3"]),
        (
            "t.json",
            '{"n": "Fruit", "c": [{"n": "Apple", "c": ["Fuji", "Gala"]}, {"n": "Mango"}]}',
            ["name=n", "children=c"],
        ),
    ],
)
def test_a_layout_that_is_in_doubt_is_refused_until_its_columns_are_given(read, name, text, columns):
    with pytest.raises(HastcwError, match="--tree-columns"):
        read(name, text)
    assert edges(read(name, text, columns)) == EDGES


@pytest.mark.parametrize(
    ("name", "text", "columns", "message"),
    [
        ("t.csv", "a,b\nx,y", ["a", "c"], r"(?s)no column 'c'.*2 'b': 'y'"),
        ("t.csv", "a,b\nx,y", ["up=a"], "no role 'up'"),
        ("t.csv", "a,b\nx,y", ["a", "parent=b"], "takes levels, or"),
        ("t.csv", "level,name\n1,Fruit\n2,Apple\n2,Mango", None, "fewer than two levels"),
        ("t.csv", "code,name\nA1,Fuji\nA2,Gala\nB1,Mango", None, "no column that groups"),
        ("t.txt", "wnid\twords\nn1\ttench\nn2\tgoldfish\nn3\tshark\nn4\tray", None, "no column that groups"),
        ("t.txt", "Fruit\n    Apple\n  Mango", None, "line 3: 'Mango' is indented like no line"),
        ("t.json", '{"0": ["n1", "tench"], "1": ["n2", "goldfish"]}', None, "list of classes"),
        ("t.json", '{"message": "Not Found"}', None, "no hierarchy"),
        ("t.json", '{"version": 2, "Fruit": ["Apple"]}', None, "'version' holds '2'"),
        ("t.json", '{"Fruit": ["Apple"], "Fruit": ["Pear"]}', None, "repeats the key 'Fruit'"),
        ("t.json", '{"Fruit": [\n"Apple",', None, "line 2: this is not valid JSON"),
        ("t.json", '{"a": [{"name": "x"}], "b": [{"name": "y"}]}', None, "several keys: 'a', 'b'"),
        pytest.param("t.json", "[" * 100_000, None, "nested too deeply", id="deep"),
        ("t.json", '{"name": "a", "children": [{"name": "b"}, {"size": 1}]}', None, "record 3 has no name"),
        ("t.yaml", "Fuji: Apple\nGala: Apple", None, "--tree-columns value key"),
        ("t.yaml", "Fuji: [Apple]\nGala: [Apple]\nApple: [Fruit]", None, "id=key parent=value"),
        ("t.nwk", "((a,b),c", None, "not valid Newick"),
        ("t.nwk", "[&U] ((a,b),(c,d));", None, "unrooted"),
        ("t.nwk", "(a:1,b:1,(c:1,d:1)95:1);", None, "unrooted"),
        ("t.nwk", "((a,(b)#H1),(#H1,c));", None, "is a network"),
        ("t.nwk", "(a,b);(a,c);", None, "just one Newick tree"),
        pytest.param("t.txt", " > ".join(map(str, range(30_000))), None, "limit of 1,000", id="long path"),
        pytest.param("t.nwk", "(" * 401 + "a" + ",b)" * 401, None, "limit of 400", id="deep Newick"),
        ("t.xlsx", "PK\x03\x04", None, "save the sheet as CSV"),
    ],
)
def test_a_fault_is_refused_with_its_cause(read, name, text, columns, message):
    with pytest.raises(HastcwError, match=message):
        read(name, text, columns)


def test_an_empty_top_rank_is_not_filled_in_where_ranks_are_written_out(read):
    with pytest.warns(HastcwWarning, match="line 4: the top level is empty"):
        assert read("t.csv", "family,genus\nRose,Malus\nRose,Pyrus\n,Musa")["Musa"].parent is None


def test_groups_that_are_numbered_apart_from_their_classes_go_by_name(read):
    tree = read("t.csv", "id,name,parent_id,parent_name\n0,Fuji,1,Apple\n1,Gala,1,Apple\n2,Bosc,0,Pear")
    assert edges(tree) == {("Fuji", "Apple"), ("Gala", "Apple"), ("Bosc", "Pear")}


def test_a_taxon_is_found_by_its_synonyms_and_a_path_by_its_id(read):
    assert read("t.txt", TABLES["darwin core.txt"]).meanings("Malus") == ["2"]
    assert read("t.txt", OTHERS["paths.txt"]).meanings("4") == ["Gala"]


def test_nested_records_are_one_concept_by_id_but_not_by_name(read):
    text = '[{"KEY": "Plum", "children": [{"KEY": "ill"}]}, {"KEY": "Pear", "children": [{"KEY": "ill"}]}]'
    assert read("t.json", text.replace("KEY", "id"))["ill"].parents == ("Pear", "Plum")
    assert read("t.json", text.replace("KEY", "name")).classes == ("Plum/ill", "Pear/ill")


def test_a_clade_with_no_name_is_called_by_its_tips(read):
    assert read("t.nwk", "((a,b)95:1,(c,d)0.9/88);").names[:3] == ("a to c", "a to b", "c to d")


def test_ncbi_nodes_take_the_names_beside_them(read, tmp_path):
    names = rows("{id}\t|\t{name}\t|\t\t|\tscientific name\t|") + '\n2\t|\t"Malus" L.\t|\t\t|\tsynonym\t|\n'
    (tmp_path / "names.dmp").write_text(names)
    tree = read("nodes.dmp", rows("{id}\t|\t{parent}\t|\tno rank\t|", root="1") + "\n")
    assert (edges(tree), tree["2"].synonyms) == (EDGES, ('"Malus" L.',))


def test_levels_may_be_numbers(read):
    assert read("t.csv", "a,b,c\n1,10,100\n,11,110\n2,20,200").classes == ("100", "110", "200")


def test_a_name_in_two_unicode_forms_is_one_concept(read):
    assert read("t.csv", "group,kind\nCaf\u00e9,a\nCafe\u0301,b").ids == ("Caf\u00e9", "a", "b")
    assert read("t.csv", "group,kind\nRed\xa0tea,a\nRed tea,b").ids == ("Red tea", "a", "b")


FOREST = {("Fuji", "Apple"), ("Bosc", "Pear"), ("Anjou", "Pear")}
TWO_TOPS = {("Apple", "Fruit"), ("Fuji", "Apple"), ("Leek", "Veg")}


@pytest.mark.parametrize(
    ("name", "text", "columns", "expected"),
    [
        ("t.csv", "Apple,Fuji\nPear,Bosc\nPear,Anjou", ["parent=1", "id=2"], FOREST),
        ("t.csv", "Obst,Sorte\nApple,Fuji\nPear,Bosc\nPear,Anjou", ["Obst", "Sorte"], FOREST),
        ("t.csv", 'group,members\nApple,Fuji\nPear,"Bosc, Anjou"\nPear,"Anjou, Bosc"', ["id=1", "children=2"], FOREST),
        ("t.csv", "name,supercategory\nApple,Fruit\nFuji,Apple\nLeek,Veg", ["id=1", "parent=2"], TWO_TOPS),
        ("t.yaml", "Fruit: [Apple]\nVeg: [Leek]\nApple: [Fuji]", ["id=value", "parent=key"], TWO_TOPS),
        (
            "t.csv",
            "id,code,name,parent\n1,7,Fruit,\n2,1,Apple,7\n3,8,Fuji,1\n4,9,Veg,\n5,6,Leek,9",
            ["id=code"],
            TWO_TOPS,
        ),
        ("t.csv", "group,size\nBig,>9\nBig,>8\nSmall,>1", [1, 2], {(">9", "Big"), (">8", "Big"), (">1", "Small")}),
        (
            "t.csv",
            "id,name,parent_id,parent_name\n0,Apple,0,Apple\n1,Fuji,0,Apple\n2,Bosc,1,Pear\n3,Anjou,1,Pear",
            ["id=name", "parent=parent_name"],
            FOREST,
        ),
    ],
)
def test_a_table_with_two_readings_is_refused_until_one_is_named(read, name, text, columns, expected):
    with pytest.raises(HastcwError, match="--tree-columns"):
        read(name, text)
    assert edges(read(name, text, columns)) == expected


def test_a_header_in_another_case_than_its_cells_needs_no_option(read):
    assert edges(read("t.csv", "obst,sorte\nApple,Fuji\nPear,Bosc\nPear,Anjou")) == FOREST


def test_a_code_beside_a_name_that_two_branches_share_is_no_level(read):
    text = "crop,state_id,state,kind\nFig,1,ill,a\nFig,1,ill,b\nFig,3,ok,e\nPear,2,ill,c\nPear,2,ill,d\nPear,4,wet,f"
    tree = read("t.csv", text)
    assert [concept.name for concept in tree.lineage("d")] == ["Pear", "ill", "d"]


@pytest.mark.parametrize("text", ["[&R] (a,b,(c,d));", "(a,b,(c,d)x);", "(a,b,(c,d,e));"])
def test_three_branches_at_a_base_that_is_a_root_are_read(read, text):
    assert len(read("t.nwk", text).children_of(read("t.nwk", text).ids[0])) == 3


def test_an_underscore_in_newick_is_a_space_unless_it_is_quoted(read):
    assert read("t.nwk", "(Malus_pumila,'x_1')'95';").names == ("95", "Malus pumila", "x_1")


def test_a_nested_record_may_list_a_child_by_its_id(read):
    text = '[{"id": 1, "name": "A", "children": [{"id": 3, "name": "C"}]}, {"id": 2, "name": "B", "children": [3]}]'
    assert edges(read("t.json", text)) == {("C", "A"), ("C", "B")}


def test_a_key_with_an_empty_list_is_a_leaf(read):
    tree = read("t.yaml", "Fruit: [Apple]\nApple: [Fuji]\nFuji: []\nSalt: []")
    assert {c.id: c.parent for c in tree} == {"Fruit": None, "Salt": None, "Apple": "Fruit", "Fuji": "Apple"}
