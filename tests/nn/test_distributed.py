"""Two gloo processes, with unequal shares of each batch, against one process with the whole."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.testing import assert_close

from hastcw import Aligner, ConceptWhitening, SemanticConstraintLoss, convert, recalibrate, record
from hastcw.nn.distributed import gather, single_process
from tests.nn.samples import Backwards, small_cnn
from tests.trees import nested, orchard


def train(share, wrap):
    torch.manual_seed(0)
    tree, images, labels = orchard(), torch.randn(33, 3, 5, 5).double(), torch.arange(33) % 11
    batch = images[share], labels[share]
    converted = convert(small_cnn().double(), tree, layers=["1", "4"], batches=[batch]).train()
    model = wrap(converted)
    optimiser, aligner = torch.optim.SGD(model.parameters(), 0.1), Aligner(model, tree, solver="cayley", every=1)
    losses = []
    for _ in range(3):
        with record(model) as seen:
            logits = model(batch[0])
        losses.append(
            SemanticConstraintLoss(tree)(seen["4"], batch[1]) + SemanticConstraintLoss(tree)(logits, batch[1])
        )
        optimiser.zero_grad(), losses[-1].backward(), optimiser.step()
        aligner.step([batch])
    running = converted[4].whitening.running_covariance.clone()

    recalibrate(model, batch[0].split(5))  # in different numbers of batches
    return converted.state_dict() | {"losses": torch.stack(losses).detach(), "running": running}


def measure(share):
    """The first process has all the images."""
    torch.manual_seed(0)
    tree, model = nested(["a", "b"]), Backwards().double()
    model.norm.eval()
    z, labels = torch.randn(30, 4).double()[share], torch.arange(30)[share] % 2
    z.requires_grad_()
    loss = SemanticConstraintLoss(tree, brother_margin=2)(model(z), labels)
    loss.backward()
    batches = [(z, labels)] if len(z) else []
    recalibrate(model, batches)
    Aligner(model, tree).align(batches)
    with single_process():
        for batch in batches:
            SemanticConstraintLoss(tree)(*batch)
    return model.state_dict() | {"loss": loss.detach()}


def whiten_few(name, share):
    """Ten samples, of which two are repeats. Against 8 channels the whole is large, though a share is not."""
    torch.manual_seed(0)
    results = {}
    for channels in (8, 24):
        layer, (z, grad) = ConceptWhitening(channels, shrinkage=0.5).double(), torch.randn(2, 10, channels).double()
        z = z[torch.arange(10) % 8][share].requires_grad_()
        output = layer(z)
        parts = [gather(output.detach()), gather(*torch.autograd.grad(output, z, grad[share]))]
        results[f"{name} {channels}"] = torch.cat([*parts, layer.running_covariance])
    return results


def train_as(rank, store):
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo" if os.uname().sysname == "Linux" else "lo0")
    dist.init_process_group("gloo", store.as_uri(), timedelta(seconds=90), world_size=2, rank=rank)
    try:
        state = train([slice(0, 20), slice(20, 33)][rank], nn.parallel.DistributedDataParallel)
        state |= measure([slice(0, 30), slice(0, 0)][rank])
        state |= whiten_few("split", [slice(0, 7), slice(7, 10)][rank])
        state |= whiten_few("lopsided", [slice(0, 0), slice(0, 10)][rank])
    finally:
        dist.destroy_process_group()
    return {key: value.numpy() for key, value in state.items()}


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    store = tmp_path_factory.mktemp("gloo") / "store"
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        return [{k: torch.tensor(v) for k, v in state.items()} for state in pool.map(train_as, range(2), [store] * 2)]


def test_processes_do_not_drift_apart_in_q_statistics_or_loss(processes):
    assert_close(*processes, atol=0, rtol=0)


def test_two_processes_end_where_one_does_with_the_whole_batch(processes):
    whole = train(slice(0, 33), lambda model: model) | measure(slice(0, 30))
    whole |= whiten_few("split", slice(0, 10)) | whiten_few("lopsided", slice(0, 10))
    assert_close(processes[0], whole, atol=1e-6, rtol=0)
