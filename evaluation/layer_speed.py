"""The speed of the layer and the loss beside their floor and their peers, in one run.

    pip install --no-deps --target peers pytorch-concepts==1.0.0a7 pytorch-metric-learning==2.9.0
    PYTHONPATH=peers python evaluation/layer_speed.py

The peers go in a folder of their own, without their dependencies, so that they change nothing in your environment.
Rivals take turns and each one's best time counts, so a busy machine slows all alike. With OMP_NUM_THREADS=1 the clock
is the process's own CPU time, which other programs disturb less.
"""

import argparse
import importlib.util
import math
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import Mock, patch

import torch
import torch.nn.functional as F
import torchvision
from tables import heading, row
from torch import Tensor, nn

from hastcw import (
    Aligner,
    Concept,
    ConceptTree,
    ConceptWhitening,
    SemanticConstraintLoss,
    TreeBatchSampler,
    convert,
    recalibrate,
)

BATCH = 64
SHAPES = (64, 56), (128, 28), (256, 14), (512, 7)
WIDE_BATCH, WIDTHS = 512, (1152, 5600)
LAYOUTS = {"NCHW": torch.contiguous_format, "channels last": torch.channels_last}


def clock() -> float:
    return time.process_time() if torch.get_num_threads() == 1 else time.perf_counter()


def best_times(rounds: int, *rivals: Callable[[], object]) -> list[float]:
    """Each rival's least time in ms, after one round to warm up."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds + 1):
        for rival, own in zip(rivals, times, strict=True):
            start = clock()
            rival()
            own.append(clock() - start)
    return [1000 * min(own[1:]) for own in times]


def titled(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    heading(*columns)


class PeerOnMaps(nn.Module):
    """pytorch-concepts' layer takes its channels last. It is not made to give the input's memory layout back."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        package = importlib.util.find_spec("torch_concepts")
        assert package is not None
        assert package.origin is not None
        source = next(Path(package.origin).parent.rglob("*whiten*.py"))
        # The layer needs torch alone, but the package around it imports a dozen libraries. So load just its file.
        spec = importlib.util.spec_from_file_location("torch_concepts.encoders.whitening", source)
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        unused = {"torch_concepts": Mock(), "torch_concepts.base.layer": Mock(BaseConceptLayer=nn.Module)}
        with patch.dict(sys.modules, unused):
            spec.loader.exec_module(module)
        self.layer = module.ConceptWhitening(channels)

    def forward(self, z: Tensor) -> Tensor:
        return self.layer(z.movedim(1, -1)).movedim(-1, 1)


def ill_conditioned(channels: int, side: int) -> Tensor:
    """Maps whose covariance has eigenvalues from 1 down to 0.001, in random directions, around a mean of 1."""
    mixing = torch.logspace(0, -1.5, channels)[:, None] * torch.linalg.qr(torch.randn(channels, channels)).Q
    return (torch.randn(BATCH, side, side, channels) @ mixing + 1).movedim(-1, 1)


def whitening_error(layer: nn.Module, z: Tensor) -> float:
    covariance = layer(z).detach().transpose(0, 1).flatten(1).double().cov(correction=0)
    return float((covariance - torch.eye(len(covariance))).norm()) / math.sqrt(len(covariance))


def floor(rows: Tensor, grad: Tensor) -> None:
    """What any exact whitening must do, forward and backward: five products over the data and one `eigh`."""
    basis = torch.linalg.eigh(rows.T @ rows).eigenvectors
    rows @ basis
    (grad @ basis).addmm_(rows, grad.T @ rows)


def both_ways(layer: nn.Module, z: Tensor, grad: Tensor) -> None:
    torch.autograd.grad(layer(z), z, grad)


def layer_table(rounds: int, compiled: bool) -> None:
    columns = ["input", "layout", "ours, ms", "ours / floor", "peer / ours", "bfloat16 / float32"]
    columns += ["compiled / eager"] * compiled + ["our error", "peer's error"]
    titled(f"The layer, forward and backward at batch {BATCH}", *columns)
    for channels, side in SHAPES:
        ours, peer, maps = ConceptWhitening(channels), PeerOnMaps(channels), ill_conditioned(channels, side)
        rows = maps.movedim(1, -1).flatten(0, -2)
        for name, layout in LAYOUTS.items():
            z = maps.clone(memory_format=layout).requires_grad_()
            grad = torch.randn_like(z)
            rivals = [
                partial(both_ways, ours, z, grad),
                partial(floor, rows, torch.randn_like(rows)),
                partial(both_ways, peer, z, grad),
                partial(both_ways, ours, z.detach().bfloat16().requires_grad_(), grad.bfloat16()),
            ]
            if compiled:
                torch.compiler.reset()
                rivals.append(partial(both_ways, torch.compile(ours, fullgraph=True), z, grad))
            own, least, theirs, *variants = best_times(rounds, *rivals)
            ratios = [f"{ratio:.2f}" for ratio in (own / least, theirs / own, *(ms / own for ms in variants))]
            errors = [f"{whitening_error(layer, z):.4f}" for layer in (ours, peer)]
            row(f"{channels} × {side}²", name, f"{own:.0f}", *ratios, *errors)


def wide_floor(rows: Tensor, matrix: Tensor, gram: Tensor) -> None:
    """Two N × C × C products and one N × N `eigh`."""
    rows @ matrix @ matrix.T
    torch.linalg.eigh(gram)


def wide_table(rounds: int) -> None:
    titled(f"A wide layer, forward and backward at batch {WIDE_BATCH}", "width", "ours, ms", "ours / floor")
    for channels in WIDTHS:
        layer, (z, grad) = ConceptWhitening(channels, shrinkage=1), torch.randn(2, WIDE_BATCH, channels)
        own, least = best_times(
            rounds,
            partial(both_ways, layer, z.clone().requires_grad_(), grad),
            partial(wide_floor, z, torch.randn(channels, channels), z @ z.T),
        )
        row(f"{channels:,}", f"{own:.0f}", f"{own / least:.2f}")


def big_tree_table() -> None:
    """Each job once, in the order of training: 5,000 classes of ten samples each, under 500, 50 and 5 concepts."""
    ids = [f"{number:0{digits}}" for digits in range(1, 5) for number in range(10**digits // 2)]
    tree = ConceptTree(Concept(id_, id_, id_[:-1] or None) for id_ in ids)
    labels, channels = tree.index(tree.classes).repeat(10), WIDTHS[-1]
    layer, centres = ConceptWhitening(channels, tree, shrinkage=1), torch.randn(len(tree.classes), channels)
    inputs = torch.randn(len(labels), channels)
    inputs.view(10, -1, channels).add_(centres)
    batches = list(zip(inputs.split(1024), labels.split(1024), strict=True))
    sampler, loss = TreeBatchSampler(labels, tree, WIDE_BATCH), SemanticConstraintLoss(tree)
    batch = next(iter(sampler))
    z = inputs[batch].requires_grad_()
    jobs: dict[str, Callable[[], object]] = {
        "an epoch's order, from the sampler": lambda: list(sampler),
        "the loss, forward and backward": lambda: loss(z, labels[batch]).backward(),
        "the layer, forward and backward": lambda: both_ways(layer, z, z.detach()),
        "the first `eval()` after training or loading": lambda: layer.eval().train(),
        "`recalibrate` on 8,192 samples": lambda: recalibrate(layer, batches[:8]),
        "`align` on 50,000 samples, after `recalibrate`": lambda: Aligner(layer, tree, targets="wide").align(batches),
    }
    titled(f"{len(tree.classes):,} classes at width {channels:,}", "job", "seconds", "peak so far, GB")
    for name, job in jobs.items():
        start = clock()
        job()
        row(name, f"{clock() - start:.2f}", f"{peak_gigabytes():.1f}")


def even_tree() -> ConceptTree:
    """81 classes: three roots, each with three children, each with nine."""
    ids = [f"{a}{b}{c}".strip() for a in "abc" for b in " abc" for c in (" " if b == " " else " 123456789")]
    return ConceptTree(Concept(id_, id_, id_[:-1] or None) for id_ in ids)


def latents(size: int) -> tuple[Tensor, Tensor]:
    tree = even_tree()
    return torch.randn(size, 256, requires_grad=True), tree.index(tree.classes)[torch.randint(81, (size,))]


def peak_gigabytes() -> float:
    """The most that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def peak_memory(size: int) -> float:
    SemanticConstraintLoss(even_tree())(*latents(size)).backward()
    return peak_gigabytes()


def loss_table(rounds: int) -> None:
    from pytorch_metric_learning.losses import TripletMarginLoss

    titled("The loss, forward and backward", "ours at 512, ms", "peer / ours", "whole process at 4,096, GB")
    ours, peer, batch = SemanticConstraintLoss(even_tree()), TripletMarginLoss(), latents(512)
    own, theirs = best_times(rounds, lambda: ours(*batch).backward(), lambda: peer(*batch).backward())
    # From a fork server, since a child's peak starts at that of the process that forked it.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
        row(f"{own:.1f}", f"{theirs / own:.0f}", f"{fresh.submit(peak_memory, 4096).result():.2f}")


def training_step(model: nn.Module, images: Tensor, bfloat16: bool) -> Callable[[], None]:
    optimiser, labels = torch.optim.AdamW(model.parameters()), torch.randint(81, (len(images),))

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimiser.step()

    return step


def network_table(rounds: int, side: int, bfloat16: bool) -> None:
    titled(f"A ResNet18 training step at {side} px", "layout", "precision", "plain, ms", "converted / plain")
    for name, in_bfloat16 in [("NCHW", False), ("channels last", False)] + [("channels last", True)] * bfloat16:
        images = torch.randn(BATCH, 3, side, side).contiguous(memory_format=LAYOUTS[name])
        plain = torchvision.models.resnet18(num_classes=81).to(memory_format=LAYOUTS[name])
        converted = convert(plain, even_tree(), layers=["layer4.1.bn1"], batches=[images[:16]])
        before, after = best_times(rounds, *(training_step(model, images, in_bfloat16) for model in (plain, converted)))
        row(name, "bfloat16" if in_bfloat16 else "float32", f"{before:.0f}", f"{after / before:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    tables = ["layer", "loss", "network", "wide", "big-tree"]
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--compile", action="store_true", help="also time torch.compile, which adds minutes")
    parser.add_argument("--bfloat16", action="store_true", help="also time the network in it; slow on older CPUs")
    options = parser.parse_args()
    peers = {"layer": "torch_concepts", "loss": "pytorch_metric_learning"}
    if not all(importlib.util.find_spec(peer) for table, peer in peers.items() if table in options.tables):
        parser.error("the peers are not installed: see --help")
    torch.manual_seed(0)
    print(f"torch {torch.__version__}, {torch.get_num_threads()} CPU threads")
    if "layer" in options.tables:
        layer_table(options.rounds, options.compile)
    if "loss" in options.tables:
        loss_table(options.rounds)
    if "network" in options.tables:
        network_table(options.rounds, options.image_size, options.bfloat16)
    if "wide" in options.tables:
        wide_table(options.rounds)
    if "big-tree" in options.tables:
        big_tree_table()


if __name__ == "__main__":
    main()
