"""Write the fixtures of a release: `python -m tests.released.make FOLDER`, with that release installed.

Run it once when a format is released. What is already in the folder is kept, and is never changed afterwards.
"""

import dataclasses
import json
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

import torch
from torch import nn

import hastcw
from tests.tiny import stopping, write_images
from tests.trees import orchard

SMALL = {"backbone": "small-cnn", "image_size": 16, "batch_size": 24, "epochs": 4, "precision": "float32"}
MODES = {"head": SMALL | {"hidden": 16, "dimensions": 12, "learning_rate": 0.01}, "inside": SMALL | {"layers": ["bn2"]}}
PICTURES = ["test/Fruit/Apple/Fuji/0.ppm", "test/Fruit/Pear/Bosc/1.ppm", "test/Weed/Parkinsonia/2.ppm"]


def photos(folder):
    """As PPM, whose bytes no compressor can change: a checkpoint holds their digest."""
    return write_images(folder, suffix=".ppm")


def answers(run, images):
    options = {"plain": {}, "confident": {"confidence": 0.4}, "cheapest": {"least_cost": True}}
    pictures = [images / name for name in PICTURES]
    return {
        "scores": dict(run.score()),
        **{
            key: [dataclasses.asdict(answer) | {"image": None} for answer in run.predict(pictures, **given)]
            for key, given in options.items()
        },
    }


def _runs(folder, images):
    found = {}
    for mode, settings in MODES.items():
        for method in "tree", "paper", "plain":
            out = folder / f"{mode}-{method}"
            if not out.exists():
                hastcw.train(images, out=out, method=method, **settings)
            found[out.name] = answers(hastcw.load(out), images)
    return found


def _checkpoints(folder, images):
    """Stopped in the third epoch. The answer is the losses with which the release went on."""
    found = {}
    for mode, method in ("head", "tree"), ("inside", "paper"):
        out, settings = folder / f"unfinished-{mode}", MODES[mode] | {"method": method}
        unbroken = hastcw.train(images, out=images.with_name(out.name), **settings)
        stop = patch("hastcw.training.loop.Trainer._descend", stopping(0.5))
        with stop, suppress(KeyboardInterrupt):
            hastcw.train(images, out=out, **settings)
        found[out.name] = {"losses": [epoch.losses for epoch in unbroken.history], "z": unbroken.latents.z[0].tolist()}
    return found


def _pickle(path):
    torch.manual_seed(0)
    tree, x = orchard(), torch.randn(14, 3, 4, 4)
    labels = tree.index(tree.classes * 2)
    network = nn.Sequential(nn.Conv2d(3, 12, 1), nn.BatchNorm2d(12), nn.Flatten(), nn.Linear(192, 11))
    model = hastcw.convert(network.append(hastcw.ConceptWhitening(11, tree)), tree, layers=["1"], batches=[x])
    aligner, loss = hastcw.Aligner(model, tree), hastcw.SemanticConstraintLoss(tree)
    aligner.align([(x, labels)])
    sampler = hastcw.TreeBatchSampler(labels, tree, 4)
    deployed = hastcw.WithConcepts(model).eval()
    with torch.no_grad():
        output = deployed(x)[0]
    saved = {"deployed": deployed, "aligner": aligner, "loss": loss, "sampler": sampler, "x": x, "labels": labels}
    torch.save(saved | {"output": output, "loss_value": loss(output, labels), "batches": list(sampler)}, path)


def main(folder):
    # Paths stay relative, so that a fixture names no folder of the machine that made it.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), patch.object(Path, "absolute", lambda path: path):
        images = photos(Path("photos"))
        found = _runs(folder, images) | _checkpoints(folder, images)
    _pickle(folder / "converted.pt")
    (folder / "answers.json").write_text(json.dumps(found), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
