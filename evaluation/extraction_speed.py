"""Inputs a second through the default encoders, beside ONNX Runtime and sentence-transformers, on the CPU.

    python evaluation/extraction_speed.py PHOTOS TEXTS

PHOTOS is a folder of images, and TEXTS a table with a `text` column. Install sentence-transformers first. Each figure
is the best of three passes from the file or the string to the features, with nothing cached.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from sentence_transformers import SentenceTransformer
from tables import heading, row

from hastcw.data.reading import read_unsplit
from hastcw.data.samples import Samples
from hastcw.encoders.features import extracted
from hastcw.model.loading import new_encoder
from hastcw.model.prior.basis import unit_rows
from hastcw.training.config import FOR_PHOTOS, FOR_TEXTS, FOR_TRAINING, Config

Jobs = Iterator[tuple[str, Callable[[], np.ndarray]]]


def ours(samples: Samples, backbone: str) -> Jobs:
    for precision in ("float32", "auto"):
        encoder = new_encoder(samples, Config(backbone=backbone, precision=precision), "cpu")[0]
        yield f"hastcw, `{precision}`", partial(encoder.encode, samples, cached=False)


def onnx_runtime(samples: Samples, name: str) -> Jobs:
    """The same network, pixels and batches."""
    backbone = new_encoder(samples, Config(backbone=name), "cpu")[0].backbone
    shapes = {0: "n"} | ({2: "height", 3: "width"} if backbone.preprocessing.fit == "whole" else {})
    example = torch.zeros(2, 3, backbone.preprocessing.image_size, backbone.preprocessing.image_size)
    program = torch.onnx.export(backbone.eval(), (example,), dynamic_shapes=(shapes,), verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)

    def extract(images: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(session.run(None, {session.get_inputs()[0].name: images.contiguous().numpy()})[0])

    yield "ONNX Runtime", lambda: torch.cat([*extracted(samples.files, extract, backbone.preprocessing, "cpu")]).numpy()


def sentence_transformers(samples: Samples, name: str) -> Jobs:
    model = SentenceTransformer(name, device="cpu")
    yield "sentence-transformers", partial(model.encode, list(samples.texts))
    yield "sentence-transformers, bfloat16", torch.autocast("cpu")(partial(model.encode, list(samples.texts)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("texts", type=Path)
    given = parser.parse_args()
    heading("encoder", "run by", "inputs a second", "least cosine with the first")
    for name, data, count, peer in [
        (FOR_TEXTS, given.texts, 4000, sentence_transformers),
        (FOR_TRAINING, given.photos, 256, onnx_runtime),
        (FOR_PHOTOS, given.photos, 48, onnx_runtime),
    ]:
        samples, first = read_unsplit(data), None
        samples = samples.take(np.sort(np.random.default_rng(0).permutation(len(samples))[:count]))
        for title, job in (*ours(samples, name), *peer(samples, name)):
            rates = []
            for _ in range(3):
                start = time.perf_counter()
                features = unit_rows(np.asarray(job(), np.float32))
                rates.append(len(samples) / (time.perf_counter() - start))
            first = features if first is None else first
            row(name, title, f"{max(rates):.1f}", f"{(features * first).sum(1).min():.4f}")


if __name__ == "__main__":
    main()
