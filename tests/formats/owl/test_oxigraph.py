import pytest

from hastcw import HastcwError
from tests.formats.owl.writers import as_turtle, edges, read


@pytest.mark.parametrize("middle", [":p", ":p # >>\n", "<x:#>", ":p\\#"])
def test_triple_terms_nested_without_end_are_refused(tmp_path, middle):
    with pytest.raises(HastcwError, match="deeper than the limit of 100"):
        read(tmp_path, as_turtle(":a :p " + f"<<( :s {middle} " * 40_000 + ":o" + " )>>" * 40_000 + " ."))


def test_many_triple_terms_side_by_side_are_read(tmp_path):
    statements = """:a rdfs:subClassOf :b ; :p <<( :s :p "<<" )>>, '''it's "<<" ''' . # <<\n""" * 200
    assert edges(read(tmp_path, as_turtle(statements))) == {("a", "b")}
