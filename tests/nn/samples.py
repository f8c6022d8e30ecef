"""Small inputs and networks that several tests share."""

import torch
from hypothesis import strategies as st
from torch import nn

from hastcw import ConceptWhitening
from tests.trees import random_graphs, random_trees


def correlated(n, channels, *sides, span=100, dtype=torch.float32):
    """(n, channels, *sides), off-centre, with covariance eigenvalues that span `span`:1."""
    mixing = torch.linspace(0, -0.5, channels).mul(torch.tensor(span).log()).exp()[:, None] * rotation(channels)
    return (torch.randn(n, *sides, channels) @ mixing + 2).movedim(-1, 1).contiguous().to(dtype)


def rotation(channels, dtype=torch.float32):
    return torch.linalg.qr(torch.randn(channels, channels, dtype=dtype)).Q


def rows(z):
    """(N, C, ...) → (places, C)."""
    return z.movedim(1, -1).flatten(0, -2)


def clusters(tree, channels, each=8):
    """Features that lie around one point for each class, and their labels."""
    labels = tree.index(tree.classes).repeat(each)
    return 2 * torch.randn(len(tree), channels)[labels] + 0.5 * torch.randn(len(labels), channels), labels


@st.composite
def labelled_graphs(draw, min_size=1, max_size=15):
    """A tree or a graph, and for each sample a list of concept ids: mostly one, else several or none."""
    tree = draw(random_trees(max_size=14) | random_graphs())
    ids = st.sampled_from(tree.ids)
    label = st.lists(ids, min_size=1, max_size=1)
    label = label if draw(st.booleans()) else label | st.lists(ids, max_size=3)
    labels = draw(st.lists(label, min_size=min_size, max_size=max_size))
    return tree.with_combinations(labels), labels


class Backwards(nn.Module):
    """Its layers are declared in another order than they run."""

    def __init__(self):
        super().__init__()
        self.second, self.norm, self.first = ConceptWhitening(4), nn.BatchNorm1d(4), ConceptWhitening(4)
        self.dropout = nn.Dropout()

    def forward(self, x):
        return self.second(self.norm(self.first(self.dropout(x)).exp()))


def small_cnn(channels=16):
    """Its BatchNorms, "1" and "4", look trained."""
    return as_if_trained(
        nn.Sequential(
            nn.Conv2d(3, channels, 3, padding=1),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(channels, 7),
        )
    )


@torch.no_grad()
def as_if_trained(model):
    """Fresh BatchNorms are the identity, or zero at the end of a residual branch, and would hide a wrong conversion."""
    for module in model.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            for tensor in (module.weight, module.running_var):
                tensor.uniform_(0.5, 1.5)
            for tensor in (module.bias, module.running_mean):
                tensor.normal_(0, 0.2)
    return model.eval()
