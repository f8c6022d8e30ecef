"""`Samples` in the shape that `runs` still takes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hastcw.data import reading
from hastcw.data.samples import SPLITS, Samples


@dataclass
class LabelledImages:
    samples: Samples

    def __post_init__(self) -> None:
        self.paths, self.labels = tuple(map(Path, self.samples.ids)), tuple(own[0] for own in self.samples.labels)

    @classmethod
    def of(cls, labels: Mapping[Path, str]) -> Any:
        return cls(Samples.of_files([(path, (label,), "") for path, label in labels.items()], None))

    def __len__(self) -> int:
        return len(self.paths)

    def only(self, classes: Collection[str]) -> Any:
        return type(self)(self.samples.only(classes))


class ImageSet(LabelledImages):
    def __post_init__(self) -> None:
        self.train, self.val, self.test = (LabelledImages(self.samples.split(split)) for split in SPLITS)
        self.root: Any = self.samples.root
        self.nesting, self.classes, self.graph = self.samples.nesting, self.samples.label_names, self.samples.graph


def read_image_set(source: str | Path, seed: int = 0, *, skip_unmatched: bool = False) -> ImageSet:
    return ImageSet(reading.read_samples(source, seed=seed, skip_unmatched=skip_unmatched))


def read_all_images(source: str | Path, nesting: Sequence[Sequence[str]]) -> LabelledImages:
    return LabelledImages(reading.read_labelled(source, nesting))


def readable(images: LabelledImages, skip_unreadable: bool = False) -> LabelledImages:
    return LabelledImages(reading.readable(images.samples, skip_unreadable))


def check_images(image_set: ImageSet, skip_unreadable: bool = False) -> ImageSet:
    return ImageSet(reading.checked(image_set.samples, skip_unreadable))
