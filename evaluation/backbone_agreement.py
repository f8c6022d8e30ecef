"""The cosine between hastcw's features of some photos and those of each backbone's own library, under `centre_crop`.

python evaluation/backbone_agreement.py PHOTO...
"""

import argparse
from pathlib import Path

import timm
import torch
import transformers
from PIL import Image
from tables import heading, row

from hastcw.encoders.backbones import load_backbone
from hastcw.encoders.transforms import image_batches


def from_timm(name: str, photos: list[Image.Image]) -> torch.Tensor:
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model(torch.stack([transform(photo) for photo in photos]))


def from_transformers(name: str, photos: list[Image.Image], *, pooled: bool = True) -> torch.Tensor:
    inputs = transformers.AutoImageProcessor.from_pretrained(name)(photos, return_tensors="pt")
    outputs = transformers.AutoModel.from_pretrained(name)(**inputs)
    return outputs.pooler_output.flatten(1) if pooled else outputs.last_hidden_state[:, 0]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path)
    paths = parser.parse_args().photos
    photos = [Image.open(path).convert("RGB") for path in paths]
    theirs = {
        "resnet50.a1_in1k": from_timm("resnet50.a1_in1k", photos),
        "hf:microsoft/resnet-50": from_transformers("microsoft/resnet-50", photos),
        "hf:facebook/dinov2-small": from_transformers("facebook/dinov2-small", photos),
        # A classifier, saved without a pooler.
        "hf:google/vit-base-patch16-224": from_transformers("google/vit-base-patch16-224", photos, pooled=False),
    }
    heading("backbone", *(f"{photo.width} × {photo.height}" for photo in photos))
    for name, expected in theirs.items():
        backbone = load_backbone(name)
        ours = backbone(next(image_batches(paths, [range(len(paths))], backbone.preprocessing)))
        row(f"`{name}`", *(f"{cosine:.4f}" for cosine in torch.cosine_similarity(ours, expected)))


if __name__ == "__main__":
    main()
