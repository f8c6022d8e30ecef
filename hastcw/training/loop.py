"""The one training loop (Algorithm 2): gradient steps on the objective, between which the axes are aligned."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.optim.lr_scheduler import ConstantLR, LRScheduler, OneCycleLR

from hastcw.errors import HastcwError, listing
from hastcw.graph.tree import ConceptTree
from hastcw.labels import label_space
from hastcw.metrics.scoring import core_scores
from hastcw.nn.alignment import Aligner, concept_images
from hastcw.nn.calibration import recalibrate
from hastcw.nn.distributed import gather, is_shared, totals
from hastcw.nn.precision import is_mixed
from hastcw.nn.sampler import TreeBatchSampler
from hastcw.terminal import say, track
from hastcw.training.config import WIDE
from hastcw.training.feeds import Feed, Pass, even_batches
from hastcw.training.inference import infer
from hastcw.training.networks import ConceptModel, Head
from hastcw.training.objective import Objective, Task, axis_shares, parameter_groups
from hastcw.training.processes import rank, seeded
from hastcw.training.progress import Epoch, Progress

_CHECK_EVERY = 50
"""Batches between looks at the losses, since each look makes a GPU wait."""
_REPORTS = 12
"""About so many epochs get a line of their own."""
_CHOOSE_AMONG = 1 / 4
"""The share of the epochs, from the last, that may be kept. Earlier ones may be as accurate, but are not aligned."""
_WARM_UP = 0.3


@dataclass(frozen=True)
class Checkpoint:
    """All that training needs to go on after the end of an epoch."""

    progress: Progress
    tensors: Mapping[str, Tensor] = field(default_factory=dict)

    def part(self, part: str) -> dict[str, Tensor]:
        return {key.partition("/")[2]: value for key, value in self.tensors.items() if key.startswith(f"{part}/")}


class _Step(nn.Module):
    """(inputs, labels) → the losses. It holds all that learns, so that one wrapper shares all gradients."""

    def __init__(self, network: nn.Module, objective: Objective, precision: str, device: torch.device) -> None:
        super().__init__()
        self.network, self.objective, self.device = network, objective.to(device), device
        self.mixed = is_mixed(device, precision)

    def precision(self) -> AbstractContextManager[object]:
        """Autocast, if it is on. The concept layers and the losses keep to float32 whatever it says."""
        return torch.autocast(self.device.type, torch.bfloat16) if self.mixed else nullcontext()

    def forward(self, inputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        with self.precision():
            outputs = self.network(inputs)
        return self.objective(outputs, labels)


class Trainer:
    """Trains a model in place, and records in the starting checkpoint's `progress` how that went."""

    def __init__(
        self, model: ConceptModel, tree: ConceptTree, train: Feed, val: Feed | None, start: Checkpoint
    ) -> None:
        self.model, self.tree, self.train, self.val, self.progress = model, tree, train, val, start.progress
        self.space = label_space(tree)
        self.method, self.config = method, config = start.progress.method, start.progress.config
        task = Task(tree, config, model.learner, axis_shares(train.labels, tree))
        if config.trains_backbone:
            model.to(memory_format=torch.channels_last)
        self._frozen = _freeze_batch_norm(model) if config.freeze_batch_norm else nn.ModuleList()
        self.step = _Step(model, Objective(method, task), config.precision, train.device)
        groups = parameter_groups(self.step, config.learning_rate, config.weight_decay)
        kind = torch.optim.AdamW if config.optimizer == "adamw" else torch.optim.Adam
        self.optimizer = kind(groups, fused=True)
        self.batches = math.ceil(len(train) / config.batch_size)
        self.steps = config.epochs * self.batches
        self._best = start.part("best")
        if self.progress.history:
            self._restore(start)
        self.schedule = self._schedule(len(self.progress.history) * self.batches)

    def fit(self, keep: Callable[[Checkpoint], None] | None = None) -> None:
        """Run the epochs that remain, then take the best one, with exact statistics and calibrated probabilities.

        After each epoch, the first process hands a checkpoint to `keep`.
        """
        step: nn.Module = self.step
        if is_shared():
            # Some backbones, such as DINOv2, hold parameters that no image reaches.
            step = nn.parallel.DistributedDataParallel(step, find_unused_parameters=self.config.trains_backbone)
        left = self.steps - len(self.progress.history) * self.batches
        for _ in track(self._steps(step, keep), "Training", left):
            pass
        if self._best:
            self.model.load_state_dict(self._best)
        everything = self.train.over(np.random.default_rng(self.config.seed).permutation(len(self.train)))
        say("Recalibrating on the training samples")
        recalibrate(self.model, everything, batch_norm=True)
        self.model.eval()
        if self.val:
            with torch.no_grad():
                logits = torch.cat([gather(self.model(inputs).logits).cpu() for inputs, _ in self.val.over()])
            self.model.learner.temperature.fill_(self.space.best_temperature(logits.numpy(), self.val.labels.numpy()))

    def _steps(self, losses_of: nn.Module, keep: Callable[[Checkpoint], None] | None) -> Iterator[None]:
        for epoch in range(len(self.progress.history), self.config.epochs):
            started = time.perf_counter()
            log: list[Tensor] = []
            with seeded(self.train.device, self.config.seed, epoch, rank()):
                self.step.train()
                self._frozen.eval()
                for step, (inputs, labels) in enumerate(self._batches(epoch), epoch * self.batches):
                    if self._aligns_at(step):
                        self._align(step)
                    losses = losses_of(inputs, labels)
                    terms = torch.stack(list(losses.values()))
                    self._descend(terms.sum())
                    log.append(terms.detach())
                    if len(log) % _CHECK_EVERY == 0 or len(log) == self.batches or self._aligns_at(step + 1):
                        self._check_finite(list(losses), log)
                    yield
            means = dict(zip(losses, torch.stack(log).mean(0).tolist(), strict=True))
            self._end_epoch(Epoch(losses=means, validation=self._validate(), seconds=time.perf_counter() - started))
            if keep and rank() == 0:
                keep(self._checkpoint())

    def _descend(self, loss: Tensor) -> None:
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()

    def _schedule(self, done: int) -> LRScheduler:
        """One cycle is half a cosine up from 1/25 of the peak, and another that reaches 0 just after the last step."""
        if self.config.schedule == "constant":
            return ConstantLR(self.optimizer, factor=1)
        cycle = partial(
            OneCycleLR,
            self.optimizer,
            [group["lr"] for group in self.optimizer.param_groups],
            total_steps=self.steps + 1,
            pct_start=(_WARM_UP * self.steps + 1) / (self.steps + 1),
            final_div_factor=math.inf,
            cycle_momentum=False,
        )
        cycle()  # which writes its rates into the optimiser, where one that resumes looks for them
        return cycle(last_epoch=done - 1)

    def _checkpoint(self) -> Checkpoint:
        moments = self.optimizer.state_dict()["state"]
        parts = {
            "step": self.step.state_dict(),
            "optimizer": {f"{index}.{name}": value for index in moments for name, value in moments[index].items()},
            "best": self._best,
        }
        return Checkpoint(self.progress, {f"{p}/{name}": value for p in parts for name, value in parts[p].items()})

    def _restore(self, start: Checkpoint) -> None:
        self.step.load_state_dict(start.part("step"))
        moments: dict[int, dict[str, Any]] = defaultdict(dict)
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        for key, value in start.part("optimizer").items():
            index, name = key.split(".")
            # A fused optimiser takes it on trust that a moment lies in memory as its parameter does.
            moments[int(index)][name] = torch.empty_like(parameters[int(index)]).copy_(value) if value.dim() else value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})

    def _batches(self, epoch: int) -> Pass:
        random = np.random.default_rng([self.config.seed, epoch])
        seed = int(random.integers(2**32))
        if self.config.sampler == "tree":
            order = np.array(next(iter(TreeBatchSampler(self.train.labels, self.tree, len(self.train), seed=seed))))
        else:
            order = random.permutation(len(self.train))
        return Pass(self.train, even_batches(order, self.config.batch_size), seed)

    def _aligns_at(self, step: int) -> bool:
        if step == 0 and self.config.fine_tune:  # whose head has been trained on the axes as they are
            return False
        due = step % self.config.align_every == 0 and step <= self.config.align_until * self.steps
        return due and self.method.targets is not None

    def _align(self, step: int) -> None:
        """The first Q is solved exactly, since a Cayley step only refines one."""
        assert self.method.targets is not None
        generator = torch.Generator().manual_seed(self.config.seed + step)
        chosen = concept_images(self.train.labels, self.tree, self.config.concept_images, generator).numpy()
        sample = torch.randperm(len(self.train), generator=generator)[: self.train.sample_size].numpy()
        solver = self.config.solver if step else "procrustes"
        aligner = Aligner(self.model, self.tree, targets=self.method.targets, solver=solver)
        with self.step.precision():
            # The running statistics lag, and were taken with dropout and random crops.
            recalibrate(self.model, self.train.over(sample))
            aligner.align(self.train.over(chosen))

    def _check_finite(self, names: list[str], log: list[Tensor]) -> None:
        finite = totals(torch.stack(log))[0].isfinite().cpu()
        if finite.all():
            if torch.nn.utils.get_total_norm(self.step.parameters(), math.inf).isfinite():
                return
            batch, what = len(log), "the weights"
        else:
            batch = int(finite.all(1).int().argmin()) + 1
            what = f"the {listing(name for name, ok in zip(names, finite[batch - 1], strict=True) if not ok)} loss"
        done = len(self.progress.history)
        raise HastcwError(
            f"Training stopped at batch {batch} of epoch {done + 1}, because {what} became infinite or NaN.\n"
            f"The usual cause is too high a learning rate. It is {self.config.learning_rate:g}: "
            "start again with --overwrite and a tenth of that."
            + (f"\nThe checkpoint of epoch {done} is kept." if done else "")
        )

    def _may_keep(self, epoch: int) -> bool:
        return self.val is not None and epoch > (1 - _CHOOSE_AMONG) * self.config.epochs

    def _validate(self) -> dict[str, float | None]:
        if not self.val or (self.config.dimensions > WIDE and not self._may_keep(len(self.progress.history) + 1)):
            return {}
        z, predicted = [], []
        for batch in infer(self.model, self.val.over(), self.space):
            z.append(batch.z)
            predicted += batch.ids(batch.likeliest())
        labels, axes = [self.tree.class_ids[at] for at in self.val.labels.tolist()], self.model.learner.named_axes
        return dict(core_scores(np.concatenate(z), labels, self.tree, predicted=predicted, axes=axes))

    def _end_epoch(self, epoch: Epoch) -> None:
        history, epochs = self.progress.history, self.config.epochs
        history.append(epoch)
        if self._may_keep(len(history)):
            best = history[(self.progress.best_epoch or len(history)) - 1]
            if (epoch.validation["top1"] or 0) >= (best.validation["top1"] or 0):
                self.progress.best_epoch, self._best = len(history), storable(self.model.state_dict())
        if (epochs - len(history)) % math.ceil(epochs / _REPORTS) == 0:
            figures = {"loss": sum(epoch.losses.values())}
            figures |= {f"val {key}": v for key in ("top1", "cpcc", "axis_auc") if (v := epoch.validation.get(key))}
            say(
                f"epoch {len(history):>{len(str(epochs))}}/{epochs}"
                + "".join(f"  {k} {v:.3f}" for k, v in figures.items())
            )


def _freeze_batch_norm(model: ConceptModel) -> nn.ModuleList:
    """The backbone's BatchNorm layers. In evaluation mode they now keep their statistics, even from `recalibrate`."""
    modules = () if isinstance(model, Head) else model.backbone.modules()
    layers = [module for module in modules if isinstance(module, _BatchNorm)]
    for layer in layers:
        layer.track_running_stats = False
    return nn.ModuleList(layers)


def storable(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies that safetensors takes: on the CPU, contiguous, and sharing no memory."""
    return {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
