from tests.formats.owl.writers import NS, edges, names, read


def test_a_typed_file_may_use_bare_names_standard_prefixes_and_that(tmp_path):
    text = f"""Prefix: : <{NS}>
        Ontology: <{NS}>
        Class: a
            Annotations: rdfs:label "all that grows"
            EquivalentTo: b that near some z
            SubClassOf: owl:Thing, c and d, y or z
    """
    graph = read(tmp_path, text)
    assert edges(graph) == {("a", "b"), ("a", "c"), ("a", "d")}
    assert names(graph) == {"a": "all that grows"}
    assert graph.prefixes[""] == NS
