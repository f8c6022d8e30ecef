"""Rebuild the demo's sample from Fashion-MNIST's four gzipped IDX files, which Debian has as dataset-fashion-mnist.

    python evaluation/garment_sample.py /usr/share/datasets/fashion-mnist

Nothing is picked: of each class it takes the first 400 training images (350 to train, 50 to validate) and the first
100 test images.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np

from hastcw.data.garments import CLASSES, SAMPLE


def first_of_each_class(folder: Path, part: str, count: int) -> np.ndarray:
    """Images (classes, count, 28, 28)."""
    images = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)
    numbers = np.frombuffer(labels, np.uint8, offset=8)
    return np.stack([pixels[numbers == number][:count] for number in range(len(CLASSES))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    seen = first_of_each_class(folder, "train", 400)
    np.savez_compressed(SAMPLE, train=seen[:, :350], val=seen[:, 350:], test=first_of_each_class(folder, "t10k", 100))
    print(f"{SAMPLE}: {SAMPLE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
