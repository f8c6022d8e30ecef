import pytest
from hypothesis import given

from hastcw.data.trees import load_tree
from hastcw.errors import HastcwError, HastcwWarning
from tests.graphs import parents_of
from tests.trees import random_trees

EDGES = "child,parent\nApple,Fruit\nFuji,Apple\nGala,Apple\nMango,Fruit\n"
LEVELS = "group,kind,variety\nFruit,Apple,Fuji\nFruit,Apple,Gala\nFruit,Mango,\n"
TREE = {"Fruit": None, "Apple": "Fruit", "Mango": "Fruit", "Fuji": "Apple", "Gala": "Apple"}

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.CSV"

    def write_and_read(text):
        path.write_bytes(text.encode())
        return load_tree(path, parents="one")

    return write_and_read


@pytest.mark.parametrize("text", [EDGES, LEVELS])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", ",,\n\n,,\n"),
        lambda text: "Our fruit, 2024\nsecond draft,,\n\n" + text if text is LEVELS else "Our fruit, 2024\n" + text,
        lambda text: text.replace("Apple", "Apple\0\0", 1),
        lambda text: text.replace("Apple", "Apple\u200b", 1),
        lambda text: text.replace("child,parent", "CHILD,Parent"),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, text, saved):
    assert parents_of(read(saved(text))) == TREE


@pytest.mark.parametrize(
    "text",
    [
        "parent,child\nFruit,Apple\nApple,Fuji\nApple,Gala\nFruit,Mango\nNA,Fruit",
        "group,kind,variety\nFruit,Apple,Fuji\n,,Gala\n,Mango,",
        "group,kind,variety\nFruit,Apple,Fuji\nFruit,Apple,Gala\nFruit,Mango,Mango",
        "group,kind,variety\nFruit,Apple,Fuji\nFruit,Apple,Gala\nFruit,NA,Mango",
        "grandparent,parent,child\nFruit,Apple,Fuji\nFruit,Apple,Gala\nFruit,,Mango",
        ",group,kind,variety\n0,Fruit,Apple,Fuji\n1,Fruit,Apple,Gala\n2,Fruit,Mango,",
    ],
)
def test_each_layout_gives_the_same_tree(read, text):
    assert parents_of(read(text)) == TREE


@given(random_trees())
def test_any_tree_reads_from_its_edges_and_from_its_paths(read, tree):
    edges = "".join(f"{concept.id},{concept.parent or ''}\n" for concept in tree)
    paths = "".join(",".join(concept.id for concept in tree.lineage(leaf)) + "\n" for leaf in tree.classes)
    assert parents_of(read("child,parent\n" + edges)) == parents_of(tree)
    assert parents_of(read(",".join(f"level {n}" for n in range(21)) + "\n" + paths)) == parents_of(tree)


def test_an_edge_list_may_have_ids_names_synonyms_and_several_parents(read):
    tree = read('id,name,parent,synonyms\n1,Pome,,\n2,Dessert,,\n3,"Pear, wild",1|Dessert,Pyrus|Birne\n')
    assert (tree["3"].name, tree["3"].parents, tree["3"].synonyms) == ("Pear, wild", ("1", "2"), ("Pyrus", "Birne"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("child,parent\nFruit,\nApple,Friut", "never declared.*Friut"),
        ("child,parent,colour\nApple,Fruit,red", "not read: 'colour'"),
    ],
)
def test_a_likely_slip_gets_a_warning(read, text, message):
    with pytest.warns(HastcwWarning, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("child,parent\na,b\nb,c\nc,a\n,a", "line 5 has no child.*a > c > b > a"),
        ("level 1,two,three\na,b,a", "line 2 closes a cycle: a > b > a"),
        ("from,to\nFruit,Apple\nApple,Fuji", "which is the parent"),
        ("variety,kind\nFuji,Apple\nGala,Apple", "'variety' to the left of a more general one"),
        ("child,parent\nApple,Fruit\nPear,FRUIT", "'FRUIT' and 'Fruit'.*--tree-columns id=child parent=parent"),
        ("id,parent,name\n1,,Fruit\n2,2,Apple\n3,2,Fuji", "line 3: 'Apple' is its own parent"),
        ("id,parent,name\n1,,Fruit\n11,1,Apple\n11,1,Pear", "line 4: 'Pear' has the id '11', as 'Apple' does"),
        ("id,parent\n01,\n011,1\n11,\n0111,11", "'11' may be 011 or 11"),
        ("id,parent,relation\na,b,part_of\nb,c,has_part", "mixes the relations has_part, part_of"),
        ("child,parent\nAp\0ple,Fruit", "line 2: this has a NUL"),
        ("label,concept\na,b", "is a label map"),
        (EDGES + "Pear, wild,Fruit", "line 6: there are more cells"),
        (EDGES + '"Pear,Fruit\nPlum,Fruit', "from line 6.*Close the quote"),
        ("Granny Smith\nPink Lady\nRoyal Gala", "not separated"),
        ("child,parent\n", "no concepts"),
        ("\n", "is empty"),
    ],
)
def test_a_fault_is_refused_with_its_cause(read, text, message):
    with pytest.raises(HastcwError, match=r"(?s)t\.CSV.*" + message):
        read(text)
