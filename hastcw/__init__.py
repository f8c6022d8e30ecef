"""Train models whose latent axes are the concepts of your ontology, and score them against it.

The names here are the public API. Each is imported on first use, so that reading a tree does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hastcw.errors import HastcwError, HastcwWarning

if TYPE_CHECKING:
    from hastcw import explain
    from hastcw.data.checking import check
    from hastcw.data.trees import load_tree, save_tree
    from hastcw.explain.page import report
    from hastcw.graph.tree import Concept, ConceptTree
    from hastcw.metrics.latents import Latents
    from hastcw.metrics.scoring import score
    from hastcw.nn.activation import pool, record
    from hastcw.nn.alignment import Aligner
    from hastcw.nn.calibration import recalibrate
    from hastcw.nn.convert import candidate_layers, convert
    from hastcw.nn.distributed import single_process
    from hastcw.nn.export import WithConcepts
    from hastcw.nn.sampler import TreeBatchSampler
    from hastcw.nn.semantic_loss import SemanticConstraintLoss
    from hastcw.nn.whitening import ConceptWhitening
    from hastcw.runs.audit import audit
    from hastcw.runs.comparison import compare
    from hastcw.runs.estimator import ConceptClassifier
    from hastcw.runs.run import Run, load
    from hastcw.runs.train import train
    from hastcw.training.concept_head import ConceptHead

_HOMES = {
    "Aligner": "nn.alignment",
    "Concept": "graph.tree",
    "ConceptClassifier": "runs.estimator",
    "ConceptHead": "training.concept_head",
    "ConceptTree": "graph.tree",
    "ConceptWhitening": "nn.whitening",
    "Latents": "metrics.latents",
    "Run": "runs.run",
    "SemanticConstraintLoss": "nn.semantic_loss",
    "TreeBatchSampler": "nn.sampler",
    "WithConcepts": "nn.export",
    "audit": "runs.audit",
    "candidate_layers": "nn.convert",
    "check": "data.checking",
    "compare": "runs.comparison",
    "convert": "nn.convert",
    "load": "runs.run",
    "load_tree": "data.trees",
    "pool": "nn.activation",
    "recalibrate": "nn.calibration",
    "record": "nn.activation",
    "report": "explain.page",
    "save_tree": "data.trees",
    "score": "metrics.scoring",
    "single_process": "nn.distributed",
    "train": "runs.train",
}

__all__ = [
    "Aligner",
    "Concept",
    "ConceptClassifier",
    "ConceptHead",
    "ConceptTree",
    "ConceptWhitening",
    "HastcwError",
    "HastcwWarning",
    "Latents",
    "Run",
    "SemanticConstraintLoss",
    "TreeBatchSampler",
    "WithConcepts",
    "audit",
    "candidate_layers",
    "check",
    "compare",
    "convert",
    "explain",
    "load",
    "load_tree",
    "pool",
    "recalibrate",
    "record",
    "report",
    "save_tree",
    "score",
    "single_process",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "explain":
        return import_module("hastcw.explain")
    if name not in _HOMES:
        raise AttributeError(f"module 'hastcw' has no attribute {name!r}")
    return getattr(import_module(f"hastcw.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
