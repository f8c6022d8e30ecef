"""One small tree, in the layouts that hierarchies are published in."""

import json

EDGES = {("Apple", "Fruit"), ("Fuji", "Apple"), ("Gala", "Apple"), ("Mango", "Fruit")}
ROWS = [(1, "Fruit", None), (2, "Apple", 1), (3, "Fuji", 2), (4, "Gala", 2), (5, "Mango", 1)]
APPLE = {"name": "Apple", "children": [{"name": "Fuji", "size": 3}, "Gala"]}


def rows(form, header="", root=""):
    return "\n".join([header, *(form.format(id=i, name=n, parent=p or root) for i, n, p in ROWS)]).lstrip("\n")


TABLES = {
    "no header, levels.csv": "Fruit,Apple,Fuji\nFruit,Apple,Gala\nFruit,Mango",
    "no header, pairs.csv": "Apple,Fruit\nFuji,Apple\nGala,Apple\nMango,Fruit",
    "no header, ids.csv": "1,Fruit\n2,Fruit,Apple\n3,Fruit,Apple,Fuji\n4,Fruit,Apple,Gala\n5,Fruit,Mango",
    "source and target.tsv": "source\ttarget\nFruit\tApple\nApple\tFuji\nApple\tGala\nFruit\tMango",
    "spaces.txt": "Fruit Apple\nFruit Mango\nApple Fuji\nApple Gala",
    "floats.csv": rows("{id},{name},{parent}.0", "id,name,parent_id", root="-1"),
    "own parent.csv": rows("{id},{name},{parent}", "id,name,parent", root="1"),
    "parent zero.txt": rows("{name};{id};{parent}", "title;tsn;parent_tsn", root="0"),
    "row numbers beside codes.csv": rows("{id}0,c{id},{name},c{parent}", "id,code,name,parent_code").replace(
        ",c\n", ",\n"
    ),
    "second header.csv": rows("{id},{name},{parent}", "id,name,parent\nIdentifier,Label,SC %"),
    "heading over two rows.csv": rows("{id},{name},{parent},x", "Keys,,,Notes\nID,Name,Parent"),
    "darwin core.txt": rows(
        '{id}\t{parent}\t\t{name} L.\tL.\t"On" fruit',
        "taxonID\tparentNameUsageID\tacceptedNameUsageID\tdwc:scientificName\tscientificNameAuthorship\tnamePublishedIn",
    )
    + "\n6\t1\t2\tMalus\t\t",
    "catalogue of life.tsv": rows(
        "{id}\t{parent}\taccepted\t{name}", "col:ID\tcol:parentID\tcol:status\tcol:scientificName"
    )
    + "\n6\t2\tsynonym\tMalus",
    "ancestry.csv": "taxon_id\tancestry\tname\n1\t\tFruit\n2\t1\tApple\n3\t1/2\tFuji\n4\t1/2\tGala\n5\t1\tMango",
    "children.csv": 'parent,children\nFruit,Apple|Mango\nApple,"Fuji, Gala"',
    "ranks upwards.csv": "species,genus,family,status\nFuji,Apple,Fruit,LC\nGala,Apple,Fruit,EN\nMango,,Fruit,LC",
    "ranks and details.csv": "key,family,genus,species,common name,url\n"
    "7,Fruit,Apple,Fuji,a,x://1\n8,Fruit,Apple,Gala,b,x://2\n9,Fruit,,Mango,c,x://3",
    "flag first.csv": "seen,kingdom,genus,species\ny,Fruit,Apple,Fuji\ny,Fruit,Apple,Gala\ny,Fruit,,Mango",
    "class below ranks.csv": "family,genus,class\nFruit,Apple,Fuji\nFruit,Apple,Gala\nFruit,,Mango",
    "codes.csv": "top_code,mid_id,mid,code,notes\nFruit,1,Apple,Fuji,a\nFruit,1,Apple,Gala,b\nFruit,2,Mango,,c",
    "relations.csv": rows("{id},{name},{parent},is_a", "id,name,parent,relation") + "\n1,Fruit,5,part_of",
    "one merged column.csv": "group,kind,variety\nFruit,Apple,Fuji\n,Apple,Gala\n,Mango,",
    "path column.csv": "id,category\n3,Fruit > Apple > Fuji\n4,Fruit > Apple > Gala\n5,Fruit > Mango",
    "lineages.tsv": "a1\tFruit;Apple;Fuji\na2\tFruit;Apple;Gala\na3\tFruit;Mango",
    "from a chat.md": "Here it is:\n"
    "```csv\nchild,parent\nApple,Fruit\nFuji,Apple\nGala,Apple\nMango,Fruit\n```\nEnjoy, all",
    "markdown.md": "| Obst | Art | Sorte |\n|---|---|---|\n| Fruit | Apple | Fuji |\n"
    "| Fruit | Apple | Gala |\n| Fruit | Mango | |",
    "records.json": json.dumps({"version": "1", "data": [{"id": i, "name": n, "parent": p} for i, n, p in ROWS]}),
    "records.jsonl": "\n".join(json.dumps({"id": i, "label": n, "parents": [p] * bool(p)}) for i, n, p in ROWS),
    "keyed records.json": json.dumps({i: {"name": n, "parentId": p} for i, n, p in ROWS}),
    "nested records.json": json.dumps({"name": "Fruit", "children": [APPLE, {"name": "Mango", "children": []}]}),
    "own nest.json": '{"label": "Fruit", "kinds": [{"label": "Apple", "kinds": [{"label": "Fuji"}, '
    '{"label": "Gala"}]}, {"label": "Mango"}]}',
    "child lists.yaml": "- {name: Fruit, subcategories: [Apple, Mango]}\n- {name: Apple, subcategories: [Fuji, Gala]}",
    "parent of each.json": '{"Fuji": "Apple", "Gala": "Apple", "Apple": "Fruit", "Mango": "Fruit", "Fruit": null}',
    "parent of each.yaml": "Fuji: Apple\nGala: Apple\nApple: Fruit\nMango: Fruit",
    "rows.json": '[["Fruit", "Apple"], ["Fruit", "Mango"], ["Apple", "Fuji"], ["Apple", "Gala"]]',
    "arrows.txt": "Fruit -> Apple\nFruit -> Mango\nApple -> Fuji\nApple -> Gala",
}
OTHERS = {
    "adjacency.json": '{"Fruit": ["Apple", "Mango"], "Apple": ["Fuji", "Gala"]}',
    "nesting with indices.json": '{"Fruit": {"Apple": {"Fuji": 0, "Gala": 1}, "Mango": 2}}',
    "paths.json": '["Fruit/Apple/Fuji", "Fruit/Apple/Gala", "Fruit/Mango"]',
    "children by id.yaml": "concepts: [{id: f, name: Fruit, children: [Apple, m]}, {id: m, name: Mango}, "
    "{id: a, name: Apple, children: [Fuji, Gala]}]",
    "fenced.yaml": "```yaml\nFruit:\n  Apple: [Fuji, Gala]\n  Mango:\n```",
    "tree.nwk": "[&R] ((Fuji:1,'Gala':1)Apple[&&NHX:S=x]:2,\n Mango:3)Fruit;\n",
    "newick.txt": "((Fuji,Gala)Apple,Mango)Fruit;",
    "paths.txt": "# Version: 1\n1 - Fruit\n3 - Fruit > Apple > Fuji\n4 - Fruit > Apple > Gala\n5 - Fruit > Mango",
    "found": "./Fruit\n./Fruit/Apple/Fuji\n./Fruit/Apple/Gala/\n./Fruit/Mango",
    "tabs.txt": "# ours\nFruit\n\tApple\n\t\tFuji\n\t\tGala\n\n\tMango",
    "indented.csv": "Our fruit\n\nFruit\n  Apple\n    Fuji\n    Gala\n  Mango",
    "dashes.txt": "Fruit\n- Apple\n- - Fuji\n- - Gala\n- Mango",
    "headings.md": "# Fruit\n## Apple\n* Fuji\n* **Gala**\n## Mango",
    "numbered.txt": "1. Fruit\n1.1 Apple\n1.1.1 Fuji\n1.1.2 Gala\n1.2 Mango",
    "drawn.txt": "Fruit\n├── Apple\n│   ├── Fuji\n│   └── Gala\n└── Mango",
    "turtle.txt": "@prefix : <x:/> . @prefix s: <http://www.w3.org/2004/02/skos/core#> .\n:Fruit a s:Concept .\n"
    ":Apple s:broaderTransitive :Fruit . :Mango s:broaderTransitive :Fruit .\n"
    ":Fuji s:broader :Apple ; s:broaderTransitive :Fruit . :Apple s:narrowerTransitive :Gala .\n",
    "conditional.obo": "".join(f"[Term]\nid: F:{i}\nname: {n}\n" + f"is_a: F:{p}\n" * bool(p) for i, n, p in ROWS)
    + 'is_a: F:2 {gci_relation="part_of", gci_filler="F:1"} ! Apple\n',
}
CHECKLISTS = {
    "ranks, and synonyms by name": """taxonomicStatus,family,genus,scientificName,acceptedNameUsage
        accepted,Rosaceae,Malus,Malus pumila,Malus pumila Mill.
        ,Rosaceae,Pyrus,Pyrus nivalis,
        homotypicSynonym,Rosaceae,Pyrus,Pyrus malus,Malus pumila Mill.
        misapplied,Rosaceae,Pyrus,Sorbus aria,Pyrus nivalis""",
    "ranks beside an empty column of parents": """ID,parentID,family,genus,scientificName,acceptedNameUsageID
        1,,Rosaceae,Malus,Malus pumila,1
        2,,Rosaceae,Pyrus,Pyrus nivalis,2
        3,,Rosaceae,Pyrus,Pyrus malus,1.0""",
    "parents by full name": """scientificName,scientificNameAuthorship,parentNameUsage,acceptedNameUsage
        Rosaceae Juss.,Juss.,,
        Malus Mill.,Mill.,Rosaceae Juss.,
        Pyrus L.,L.,Rosaceae Juss.,Pyrus L.
        Malus pumila Mill.,Mill.,Malus Mill.,
        Pyrus nivalis Jacq.,Jacq.,Pyrus L.,
        Pyrus malus L.,L.,Pyrus L.,Malus pumila Mill.""",
    "parents by id, one a synonym": """taxonID,parentNameUsageID,acceptedNameUsageID,scientificName,taxonomicStatus
        1,,,Rosaceae,accepted
        2,1,,Malus,accepted
        3,1,,Pyrus,accepted
        4,1,3,Pirus,synonym
        5,2,,Malus pumila,accepted
        6,4,,Pyrus nivalis,doubtful
        7,3,5,Pyrus malus,invalid
        8,3,,Sorbus aria,synonym""",
    "ColDP, with a taxon that only its ranks place": """col:ID,col:parentID,col:status,col:scientificName,family,genus
        A,,accepted,Rosaceae,,
        B,A,accepted,Malus,,
        C,A,provisionally accepted,Pyrus,,
        D,B,accepted,Malus pumila,Rosaceae,Pyrus
        E,,accepted,Pyrus nivalis,Rosaceae,Pyrus
        F,D,ambiguous synonym,Pyrus malus,,
        G,,bare name,Sorbus aria,,""",
}
