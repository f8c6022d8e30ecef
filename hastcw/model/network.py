"""Heads that the gradient loop trains: on features, or with the backbone under them or around them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hastcw.data.samples import Samples
from hastcw.encoders.backbones import Backbone
from hastcw.encoders.encoder import ArrayEncoder, Encoder
from hastcw.encoders.photos import PhotoEncoder
from hastcw.errors import HastcwError, plural
from hastcw.graph.tree import ConceptTree
from hastcw.labels import label_space
from hastcw.labels.coarse import narrowed_labels
from hastcw.labels.predictions import Predictions
from hastcw.labels.space import LabelSpace
from hastcw.model.dataset import Dataset
from hastcw.model.fitted import Fitted
from hastcw.model.head import Head, Trial
from hastcw.model.judging import judge
from hastcw.model.training_data import sample_digests
from hastcw.nn.readout import AxisGain, Evidence
from hastcw.terminal import say, silence, track
from hastcw.training.assembly import new_model, trained_part
from hastcw.training.config import Config
from hastcw.training.feeds import FeatureFeed, Feed, PixelFeed
from hastcw.training.inference import infer
from hastcw.training.loop import Checkpoint, Trainer, storable
from hastcw.training.methods import FREE_TREE, METHODS
from hastcw.training.networks import ConceptModel
from hastcw.training.processes import choose_device, process_count
from hastcw.training.progress import Progress, Summary


@dataclass(eq=False)
class NetworkHead(Head):
    """`model` is the whole network. Where its backbone was trained too, the head takes pixels and not features."""

    space: LabelSpace
    model: ConceptModel
    config: Config

    def __post_init__(self) -> None:
        gain = self.model.learner.gain
        self.gain = gain.log_gain.detach().exp().cpu().numpy() if isinstance(gain, AxisGain) else None
        self.dimensions = self.config.dimensions if self.gain is None else len(self.gain)

    @property
    def named_axes(self) -> tuple[str, ...]:
        return self.model.learner.named_axes

    def inputs(self, encoder: Encoder, samples: Samples, *, cached: bool = True) -> Any:
        if isinstance(encoder, PhotoEncoder) and self.config.trains_backbone:
            return PixelFeed(encoder.pictures(samples), encoder.backbone, self.config)
        return super().inputs(encoder, samples, cached=cached)

    def features(self, encoder: Encoder, samples: Samples) -> np.ndarray:
        if not self.config.trains_backbone:
            return super().features(encoder, samples)
        return np.concatenate([batch.features for batch in self.infer(self.inputs(encoder, samples))])

    def infer(self, inputs: Any) -> Iterator[Predictions]:
        model = trained_part(self.model, self.config)
        if not isinstance(inputs, Feed):
            return infer(model, FeatureFeed([inputs], self.model.learner.temperature.device).over(), self.space)
        batches = inputs.over()
        return infer(
            model, track(batches, f"Running on {len(inputs):,} images") if len(batches) > 1 else batches, self.space
        )

    def answers_without_axes(self, inputs: Any) -> list[str]:
        with self.model.learner.without_axes():
            return [answer for batch in self.infer(inputs) for answer in batch.ids(batch.likeliest())]

    def calibrate(self, heads: list[Head], logits: np.ndarray, labels: np.ndarray) -> None:
        temperature = self.space.best_temperature(logits, labels)
        for head in heads:
            head.module(None).learner.temperature.fill_(temperature)

    def module(self, backbone: Backbone | None) -> ConceptModel:
        return self.model

    def weights(self, backbone: Backbone | None) -> dict[str, np.ndarray]:
        return {name: tensor.numpy() for name, tensor in storable(self.model.state_dict()).items()}


def fit_network_head(features: np.ndarray, data: Dataset, config: Config, device: str | None, rows: np.ndarray) -> Head:
    """Train on these rows as `train_network` does, but in memory, in silence and with no validation split."""
    config = config.settle(len(rows), data.tree, features.shape[1])
    method, feed = config.method_for(len(data.tree.axes)), FeatureFeed([features[rows]], choose_device(device))
    feed.labels = _exact_labels(data, rows, lambda: features[rows])
    model = new_model(None, data.tree, method, config, feed)
    with silence():
        Trainer(model, data.tree, feed, None, Checkpoint(Progress(config=config, method=method))).fit()
    # In float32 a sample's last digits would depend on the batch that it came in.
    return NetworkHead(data.space, model.cpu().double(), config)


def fitted_network(head: Any, tree: ConceptTree) -> Fitted:
    """Around a bare, trained head."""
    config = Config.of({"dimensions": len(head.concepts.running_mean)}).for_inputs("arrays")
    method = METHODS["tree"] if isinstance(head.classifier, Evidence) else FREE_TREE
    return Fitted(
        ArrayEncoder(head.width), NetworkHead(label_space(tree), head, config), Summary(config=config, method=method)
    )


def first_checkpoint(data: Dataset, encoder: Encoder, config: Config, inputs: str) -> Checkpoint:
    """Where a new training starts. Batch statistics need two samples in each process, and a batch may be half full."""
    samples, least = len(data.rows("train")), 2 * process_count()
    if config.fine_tune and isinstance(encoder, PhotoEncoder):
        config = config.for_pretrained(encoder.backbone.weight_size)
    config = config.settle(samples, data.tree, data.samples.width)
    if samples < least:
        raise HastcwError(f"Training needs at least {least} samples, and there is only {samples}.")
    if config.batch_size < 2 * least:
        raise HastcwError(f"{process_count()} processes need a batch size of at least {2 * least}.")
    method, recipe = config.method_for(len(data.tree.axes)), encoder.recipe
    return Checkpoint(Progress(config=config, method=method, backbone=recipe, inputs=inputs))


def train_network(
    data: Dataset, encoder: Encoder, device_name: str | None, start: Checkpoint, keep: Callable[[Checkpoint], None]
) -> Fitted:
    """Train on the training split. The validation split chooses the epoch and calibrates, and the test split scores."""
    progress, config, tree = start.progress, start.progress.config, data.tree
    device = choose_device(device_name)
    say(f"Training for {plural(config.epochs, 'epoch')} on {device.type}, in {plural(process_count(), 'process')}")
    if progress.history:
        say(f"Resuming after epoch {len(progress.history)}")
    learned, val, test = map(data.rows, ("train", "val", "test"))
    samples = data.samples.take(learned)
    labels = _exact_labels(data, learned, lambda: encoder.encode(samples)[:])

    def feed(samples: Samples, labels: torch.Tensor, *, pixels: bool, mirror: bool) -> Feed:
        made: Feed
        if pixels and isinstance(encoder, PhotoEncoder):
            made = PixelFeed(encoder.pictures(samples), encoder.backbone, config)
        else:
            made = FeatureFeed(encoder.views(samples, mirror=mirror), device)
        made.labels = labels
        return made

    training, validation = feed(samples, labels, pixels=config.trains_backbone, mirror=config.mirror), None
    if len(val):
        val_labels = torch.from_numpy(data.labels[val])
        validation = feed(data.samples.take(val), val_labels, pixels=config.trains_backbone, mirror=False)
    if config.fine_tune:
        model = _with_trained_head(feed(samples, labels, pixels=False, mirror=config.mirror), data, encoder, progress)
    else:
        model = new_model(encoder.backbone, tree, progress.method, config, training)
    trainer = Trainer(trained_part(model, config), tree, training, validation, start)
    trainer.fit(keep)

    summary = Summary(
        config=config,
        method=progress.method,
        device=device.type,
        precision="bfloat16" if trainer.step.mixed else "float32",
        processes=process_count(),
        history=progress.history,
        kept_epoch=progress.best_epoch or config.epochs,
    )
    final = Trial(NetworkHead(data.space, model, config), learned, test)
    if not len(val):
        say("There is no validation split, so familiarity and guarantees are calibrated on the test split.")
    trial = Trial(final.head, learned, val) if len(val) else final
    digests = sample_digests(data.samples.take([*learned, *val]), encoder)
    return judge(data, encoder, final, [trial], summary, digests).keeping_texts(
        data.samples, test if len(test) else val
    )


def _exact_labels(data: Dataset, rows: np.ndarray, features: Callable[[], np.ndarray]) -> torch.Tensor:
    labels = data.labels[rows]
    return torch.from_numpy(narrowed_labels(features(), labels, data.space) if data.tree.coarse_labels else labels)


def _with_trained_head(features: Feed, data: Dataset, encoder: Encoder, progress: Progress) -> ConceptModel:
    """Where fine-tuning starts. The gradients of an untrained head would undo what the backbone knows."""
    config = progress.config.before_fine_tuning(len(features), data.tree)
    model = new_model(encoder.backbone, data.tree, progress.method, config, features)
    if not progress.history:  # else the checkpoint replaces it
        say("Training the head on the frozen backbone first")
        start = Checkpoint(Progress(config=config, method=progress.method))
        with silence():
            Trainer(trained_part(model, config), data.tree, features, None, start).fit()
    return model
