"""The one training loop (Algorithm 2): gradient steps on the objective, between which the axes are aligned."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hastcw.errors import HastcwError, listing
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.scoring import core_scores
from hastcw.models.networks import Learner
from hastcw.nn.alignment import Aligner, concept_images, spread
from hastcw.nn.calibration import recalibrate
from hastcw.nn.distributed import is_shared, totals
from hastcw.nn.gain import AxisGain
from hastcw.nn.sampler import TreeBatchSampler
from hastcw.runs.folder import Epoch
from hastcw.terminal import say, track
from hastcw.training.checkpoint import Checkpoint, storable
from hastcw.training.feeds import Feed, Pass, even_batches
from hastcw.training.inference import infer
from hastcw.training.methods import METHODS
from hastcw.training.objective import Objective
from hastcw.training.optimizer import make_optimizer, set_learning_rate
from hastcw.training.processes import rank, seeded
from hastcw.training.temperature import best_temperature

_CHECK_EVERY = 50
"""Batches between looks at the losses, since each look makes a GPU wait."""
_REPORTS = 12
"""About so many epochs get a line of their own."""
_CHOOSE_AMONG = 1 / 4
"""The share of the epochs, from the last, that may be kept. Earlier ones may be as accurate, but are not aligned."""


class Trainer:
    """Trains a learner in place, and records in the starting checkpoint's `progress` how that went."""

    def __init__(self, learner: Learner, tree: ConceptTree, train: Feed, val: Feed | None, start: Checkpoint) -> None:
        progress = start.progress
        self.learner, self.tree, self.train, self.val, self.progress = learner, tree, train, val, progress
        self.config = config = progress.config
        self.method = METHODS[config.method]
        counts = torch.from_numpy(tree.membership.totals(train.labels.numpy()))
        shares = counts[tree.index(tree.axes)] / len(train)
        if isinstance(learner.gain, AxisGain):
            learner.gain.start_at(spread(shares[: len([*learner.axes.values()][-1])]), config.unassigned_gain)
        self.objective = Objective(learner, tree, config, shares)
        self.optimizer = make_optimizer(self.objective, config)
        self.batches = math.ceil(len(train) / config.batch_size)
        self.steps = config.epochs * self.batches
        self._best = start.restore(self.objective, self.optimizer) if progress.history else {}

    def fit(self, checkpoint_path: Path) -> None:
        """Run the epochs that remain, then keep the best one, with exact statistics and calibrated probabilities."""
        objective: nn.Module = self.objective
        if is_shared():
            # Some backbones, such as DINOv2, hold parameters that no image reaches.
            objective = nn.parallel.DistributedDataParallel(objective, find_unused_parameters=bool(self.config.layers))
        left = self.steps - len(self.progress.history) * self.batches
        for _ in track(self._steps(objective, checkpoint_path), "Training", left):
            pass
        if self._best:
            self.learner.load_state_dict(self._best)
        everything = self.train.over(np.random.default_rng(self.config.seed).permutation(len(self.train)))
        say("Recalibrating on the training images")
        recalibrate(self.learner, everything, batch_norm=True)
        self.learner.eval()
        if self.val:
            columns = torch.searchsorted(self.tree.index(self.tree.classes), self.val.labels)
            self.learner.temperature.fill_(best_temperature(infer(self.learner, self.val.over()).logits, columns))

    def _steps(self, objective: nn.Module, checkpoint_path: Path) -> Iterator[None]:
        for epoch in range(len(self.progress.history), self.config.epochs):
            started = time.perf_counter()
            log: list[Tensor] = []
            with seeded(self.train.device, self.config.seed, epoch, rank()):
                self.objective.train()
                for step, (inputs, labels) in enumerate(self._batches(epoch), epoch * self.batches):
                    if self._aligns_at(step):
                        self._align(step)
                    losses = objective(inputs, labels)
                    terms = torch.stack(list(losses.values()))
                    set_learning_rate(self.optimizer, self.config, step / self.steps)
                    terms.sum().backward()
                    self.optimizer.step()
                    self.optimizer.zero_grad()
                    log.append(terms.detach())
                    if len(log) % _CHECK_EVERY == 0 or len(log) == self.batches or self._aligns_at(step + 1):
                        self._check_finite(list(losses), log)
                    yield
            means = dict(zip(losses, torch.stack(log).mean(0).tolist(), strict=True))
            self._end_epoch(Epoch(losses=means, validation=self._validate(), seconds=time.perf_counter() - started))
            if rank() == 0:
                Checkpoint.of(self.progress, self.objective, self.optimizer, self._best).save(checkpoint_path)

    def _batches(self, epoch: int) -> Pass:
        random = np.random.default_rng([self.config.seed, epoch])
        seed = int(random.integers(2**32))
        if self.config.sampler == "tree":
            order = np.array(next(iter(TreeBatchSampler(self.train.labels, self.tree, len(self.train), seed=seed))))
        else:
            order = random.permutation(len(self.train))
        return Pass(self.train, even_batches(order, self.config.batch_size), seed)

    def _aligns_at(self, step: int) -> bool:
        due = step % self.config.align_every == 0 and step <= self.config.align_until * self.steps
        return due and self.method.targets is not None

    def _align(self, step: int) -> None:
        """The first Q is solved exactly, since a Cayley step only refines one."""
        assert self.method.targets is not None
        generator = torch.Generator().manual_seed(self.config.seed + step)
        chosen = concept_images(self.train.labels, self.tree, self.config.concept_images, generator).numpy()
        sample = torch.randperm(len(self.train), generator=generator)[: self.train.sample_size].numpy()
        solver = self.config.solver if step else "procrustes"
        aligner = Aligner(self.learner, self.tree, targets=self.method.targets, solver=solver)
        with self.objective.precision():
            # The running statistics lag, and were taken with dropout and random crops.
            recalibrate(self.learner, self.train.over(sample))
            aligner.align(self.train.over(chosen))

    def _check_finite(self, names: list[str], log: list[Tensor]) -> None:
        finite = totals(torch.stack(log))[0].isfinite().cpu()
        if finite.all():
            if torch.nn.utils.get_total_norm(self.objective.parameters(), math.inf).isfinite():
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

    def _validate(self) -> dict[str, float | None]:
        if not self.val:
            return {}
        logits, z, _ = infer(self.learner, self.val.over())
        labels = [self.tree.ids[at] for at in self.val.labels.tolist()]
        predicted = [self.tree.classes[column] for column in logits.argmax(1).tolist()]
        return dict(core_scores(z, labels, self.tree, predicted=predicted, axes=[*self.learner.axes.values()][-1]))

    def _end_epoch(self, epoch: Epoch) -> None:
        history, epochs = self.progress.history, self.config.epochs
        history.append(epoch)
        if self.val and len(history) > (1 - _CHOOSE_AMONG) * epochs:
            best = history[(self.progress.best_epoch or len(history)) - 1]
            if (epoch.validation["top1"] or 0) >= (best.validation["top1"] or 0):
                self.progress.best_epoch, self._best = len(history), storable(self.learner.state_dict())
        if (epochs - len(history)) % math.ceil(epochs / _REPORTS) == 0:
            figures = {"loss": sum(epoch.losses.values())}
            figures |= {f"val {key}": v for key in ("top1", "cpcc", "axis_auc") if (v := epoch.validation.get(key))}
            say(
                f"epoch {len(history):>{len(str(epochs))}}/{epochs}"
                + "".join(f"  {k} {v:.3f}" for k, v in figures.items())
            )
