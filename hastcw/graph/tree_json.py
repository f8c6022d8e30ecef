"""The schema of `tree.json`."""

from dataclasses import replace

from pydantic import BaseModel, ValidationError

from hastcw.errors import HastcwError
from hastcw.graph.concept_graph import Concept


class SavedTree(BaseModel):
    concepts: list[Concept]
    all_parents: bool = False
    labels: dict[str, str] = {}
    coarse_labels: dict[str, str] = {}
    keep: list[str] = []
    combinations: list[tuple[str, ...]] = []
    synonyms: dict[str, tuple[str, ...]] = {}
    descriptions: dict[str, str] = {}


def parse_tree_json(text: str | bytes, source: str) -> tuple[list[Concept], SavedTree]:
    """The concepts and labels of a saved tree."""
    try:
        saved = SavedTree.model_validate_json(text)
    except ValidationError as invalid:
        faults = [f"\n  - {'.'.join(map(str, e['loc'])) or 'the file'}: {e['msg']}" for e in invalid.errors()]
        raise HastcwError(
            f"{source} is not a whole saved tree:{''.join(faults[:20])}\nWrite it again with `hastcw tree --json`."
        ) from None
    concepts = []
    for concept in saved.concepts:
        synonyms = saved.synonyms.get(concept.id, concept.synonyms)
        description = saved.descriptions.get(concept.id, concept.description)
        concepts.append(replace(concept, synonyms=synonyms, description=description))
    return concepts, saved
