"""Three public sets on which no default was chosen, each written with its tree, ready for `ablation.py`.

    python evaluation/unseen_data.py nouns /usr/share/wordnet/data.noun --out sets        # Debian's wordnet-base
    python evaluation/unseen_data.py cells 10x_pbmc68k_reduced.h5ad --out sets            # in scanpy; needs h5py
    python evaluation/unseen_data.py clip-art /usr/share/openclipart/png --out sets       # Debian's openclipart-png

Classes and samples are taken by the rules below, and none by eye. To keep the sets unseen, choose nothing on them.
"""

import argparse
import shutil
from collections import defaultdict
from pathlib import Path
from random import Random

import networkx as nx
import numpy as np
import torch

from hastcw.outputs import write_csv

KINDS, DEFINITIONS = 150, 50
"""A class of nouns is a lowest synset with so many kinds under it, and so many of their definitions are its samples."""
PICTURES = 25, 40
"""A folder of clip art is a class if it holds the first number of pictures, and gives at most the second."""
LARGEST_PICTURE = 300_000
"""In bytes. The collection holds drawings of hundreds of megapixels."""
CELL_TYPES = {
    "Lymphoid": ["T cell", "CD19+ B", "CD56+ NK"],
    "T cell": ["CD4+ T", "CD8+ T"],
    "CD4+ T": ["CD4+/CD25 T Reg", "CD4+/CD45RA+/CD25- Naive T", "CD4+/CD45RO+ Memory"],
    "CD8+ T": ["CD8+ Cytotoxic T", "CD8+/CD45RA+ Naive Cytotoxic"],
    "Myeloid": ["CD14+ Monocyte", "Dendritic"],
    "Progenitor": ["CD34+"],
}
"""Model-labelled."""


def write_arrays(out: Path, x: np.ndarray, labels: list[str], tree: nx.DiGraph) -> None:
    np.savez(out.with_suffix(".npz"), x=x, labels=np.array(labels))
    write_csv(out.with_suffix(".csv"), ({"child": child, "parent": parent} for parent, child in tree.edges))


def read_wordnet(path: Path) -> nx.DiGraph:
    """Each noun synset under its first hypernym, with its definition. Instances, such as persons, are under nothing."""
    graph, hypernyms = nx.DiGraph(), []
    names = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        if not line.startswith(" "):  # the licence
            record, _, gloss = line.partition(" | ")
            offset, _, _, _, word, *rest = record.split()
            names[offset] = f"{word} {offset}"
            graph.add_node(names[offset], definition=gloss.partition('; "')[0].strip())
            if "@" in rest:
                hypernyms.append((rest[rest.index("@") + 1], offset))
    graph.add_edges_from((names[parent], names[child]) for parent, child in hypernyms)
    return graph


@torch.no_grad()
def sentence_embeddings(texts: list[str]) -> np.ndarray:
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, model, means = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name), []
    for start in range(0, len(texts), DEFINITIONS):
        tokens = tokenizer(texts[start : start + DEFINITIONS], padding=True, truncation=True, return_tensors="pt")
        means.append((model(**tokens).last_hidden_state * tokens.attention_mask[..., None]).sum(1))
    return torch.nn.functional.normalize(torch.cat(means)).numpy()


def nouns(source: Path, out: Path) -> None:
    """From a definition, tell what kind of thing it defines, in WordNet's own deep tree."""
    graph, random = read_wordnet(source), Random(0)
    kinds = {synset: sorted(nx.descendants(graph, synset)) for synset in graph}
    tree = graph.subgraph(synset for synset in graph if len(kinds[synset]) >= KINDS).copy()
    classes = sorted(synset for synset in tree if not tree.out_degree(synset))
    texts = [graph.nodes[kind]["definition"] for one in classes for kind in random.sample(kinds[one], DEFINITIONS)]
    write_arrays(out, sentence_embeddings(texts), np.repeat(classes, DEFINITIONS).tolist(), tree)


def cells(source: Path, out: Path) -> None:
    """From the expression of 765 genes, tell a blood cell's type."""
    import h5py

    with h5py.File(source) as file:
        labels = file["uns/bulk_labels_categories"][:].astype(str)[file["obs"]["bulk_labels"]]
        write_arrays(out, file["X"][:], labels.tolist(), nx.DiGraph(CELL_TYPES))


def clip_art(source: Path, out: Path) -> None:
    """From a drawing, tell the folder that the library filed it in. The folders' nesting is the tree."""
    folders, random = defaultdict(list), Random(0)
    for file in sorted(source.rglob("*.png")):
        if not file.is_symlink() and file.stat().st_size <= LARGEST_PICTURE and file.parent.name != "unsorted":
            folders[out / file.parent.relative_to(source)].append(file)
    fewest, most = PICTURES
    for folder, files in folders.items():
        if len(files) >= fewest:
            folder.mkdir(parents=True, exist_ok=True)
            for file in random.sample(files, min(most, len(files))):
                shutil.copy(file, folder)


SETS = {"nouns": nouns, "cells": cells, "clip-art": clip_art}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=SETS)
    parser.add_argument("source", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    SETS[given.name](given.source, given.out / given.name)


if __name__ == "__main__":
    main()
