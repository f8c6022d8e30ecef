"""The concept whitening layer."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.tree import ConceptTree, check_is_tree
from hastcw.nn.precision import no_autocast
from hastcw.nn.zca import BatchWhitening, spectrum


class Tap(NamedTuple):
    """Where a layer is to leave its output (N, C, ...). It is no hook, because a compiled model ignores new hooks."""

    seen: dict[str, Tensor]
    name: str
    copied: bool
    """Whether the next module may work in place."""


class ConceptWhitening(nn.Module):
    """ẑ = QᵀW(z − μ), with W = (Σ + ε (tr Σ / C) I)^(−1/2) and Q orthogonal (Eq. 1, Algorithm 1).

    Training uses the batch's μ and Σ, and evaluation running ones. Q is no parameter: an `Aligner` turns it, so that
    channel i of the output answers to the concept `axes[i]`.

    Args:
        channels: C. The input is (N, C) or (N, C, ...), and the output has its shape, dtype and memory layout.
        tree: The concepts. Without it the layer only whitens.
        shrinkage: ε. The default really whitens; about 1 generalises better from few images.
        momentum: The weight of a new batch in the running statistics.
        channel_dim: Where the channels are: −1 for tokens (N, T, C) and for maps shaped (N, H, W, C).
    """

    rotation: Tensor
    running_mean: Tensor
    running_covariance: Tensor
    num_batches_tracked: Tensor
    matrix: Tensor
    """QᵀW of the running statistics. It is stored because `eigh` is slow and does not export, and is never saved."""

    def __init__(
        self,
        channels: int,
        tree: ConceptTree | None = None,
        *,
        shrinkage: float = 1e-5,
        momentum: float = 0.1,
        channel_dim: int = 1,
    ) -> None:
        super().__init__()
        if not (channels >= 1 and shrinkage >= 0 and 0 < momentum <= 1):
            raise HastcwError(
                "Concept whitening needs channels ≥ 1, shrinkage ≥ 0 and 0 < momentum ≤ 1, "
                f"but got {channels}, {shrinkage} and {momentum}."
            )
        self.channels, self.shrinkage, self.momentum, self.channel_dim = channels, shrinkage, momentum, channel_dim
        self.axes: tuple[str, ...] = ()
        if tree is not None:
            check_is_tree(tree)
            self.axes = tree.axes[:channels]
            if left_out := tree.axes[channels:]:
                warn(
                    f"A layer of {channels} channels cannot serve {len(tree.axes)} concepts. "
                    f"These get no axis: {listing(tree[id_].name for id_ in left_out)}."
                )
        self.register_buffer("rotation", torch.eye(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_covariance", torch.eye(channels))
        self.register_buffer("num_batches_tracked", torch.tensor(0))
        self.register_buffer("matrix", torch.eye(channels) / math.sqrt(1 + shrinkage), persistent=False)
        self.records: list[Tap] = []
        self._stored_at: object = None

    def forward(self, z: Tensor) -> Tensor:
        if z.dim() < 2 or z.shape[self.channel_dim] != self.channels or not z.is_floating_point():
            raise HastcwError(
                f"This layer takes a batch of floats with {self.channels} channels in dimension {self.channel_dim}, "
                f"but got the shape {tuple(z.shape)} in {z.dtype}."
            )
        places = z.movedim(self.channel_dim, -1)
        with no_autocast(z):
            if self.training:
                whitened, mean, covariance = BatchWhitening.apply(places, self.rotation, self.shrinkage)
                self._track(mean.to(self.rotation.dtype), covariance.to(self.rotation.dtype))
            else:
                self._store_if_stale()
                centred = (places - self.running_mean).movedim(-1, 1)
                whitened = mix_channels(centred, self.matrix.to(centred.dtype)).movedim(1, -1).to(z.dtype)
        for seen, name, copied in self.records:
            seen[name] = (whitened.clone() if copied else whitened).movedim(-1, 1)
        return whitened.movedim(-1, self.channel_dim)

    def set_statistics(self, mean: Tensor, covariance: Tensor) -> None:
        """Replace the running μ (C,) and Σ (C, C). Later batches move them at the usual momentum."""
        self.running_mean.copy_(mean)
        self.running_covariance.copy_(covariance)
        self.num_batches_tracked.clamp_(min=math.ceil(1 / self.momentum))
        self._store()

    def set_rotation(self, rotation: Tensor) -> None:
        """Replace Q (C, C)."""
        self.rotation.copy_(rotation)
        self._store()

    def train(self, mode: bool = True) -> Self:
        if not mode:
            self._store_if_stale()
        return super().train(mode)

    def extra_repr(self) -> str:
        return f"{self.channels}, axes={len(self.axes)}, shrinkage={self.shrinkage}, momentum={self.momentum}"

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"records": []}

    def _track(self, mean: Tensor, covariance: Tensor) -> None:
        """Keep the statistics of the recent batches taken together.

        Σ is averaged and not W, which a batch smaller than C blows up. The first batches get a plain average, so the
        starting values never count. A batch that overflowed is passed over, without a wait for the device.
        """
        finite = covariance.trace().isfinite()
        self.num_batches_tracked.add_(finite)
        weight = torch.where(finite, (1 / self.num_batches_tracked.to(mean.dtype)).clamp_min(self.momentum), 0)
        shift = torch.where(finite, mean - self.running_mean, 0)
        self.running_mean.add_(weight * shift)
        self.running_covariance.lerp_(torch.where(finite, covariance, 0).addr_((1 - weight) * shift, shift), weight)

    def _versions(self) -> object:
        """Changes when anything writes to Σ or Q, as weight averaging does behind the layer's back."""
        return [(id(t), t.is_inference() or t._version) for t in (self.running_covariance, self.rotation)]

    def _store_if_stale(self) -> None:
        if not torch.compiler.is_compiling() and self._stored_at != self._versions():
            self._store()

    def _store(self) -> None:
        if self.rotation.is_meta:
            return
        # In float64, which not every device has, so that a saved model gives the same matrix on any machine.
        rotation = self.rotation.cpu().double()
        if (rotation.T @ rotation - torch.eye(self.channels)).abs().max() > 1e-5:  # an average of rotations is none
            rotation = self.rotation.copy_(nearest_orthogonal(rotation)).cpu().double()
        scales, basis = spectrum(self.running_covariance.cpu().double(), self.shrinkage)
        with torch.inference_mode(False):  # a later backward pass may need it
            self.matrix = ((rotation.T @ basis / scales) @ basis.T).to(self.rotation)
        self._stored_at = self._versions()

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self._store()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Let `model.half()` and its kin move the buffers, but not round them."""

        def unrounded(tensor: Tensor) -> Tensor:
            changed = fn(tensor)
            return tensor.to(changed.device) if changed.is_floating_point() and changed.itemsize < 4 else changed

        return super()._apply(unrounded, recurse)


def mix_channels(z: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """`matrix @ z + bias` at every place of z (N, C, ...), in z's memory layout."""
    if z.dim() == 4:
        return F.conv2d(z, matrix[:, :, None, None], bias)
    if z.dim() == 2 or z.stride(1) == 1:
        return F.linear(z.movedim(1, -1), matrix, bias).movedim(-1, 1)
    return F.conv1d(z.flatten(2), matrix[:, :, None], bias).view(z.shape)


def nearest_orthogonal(matrix: Tensor) -> Tensor:
    """UVᵀ, from the singular value decomposition of the matrix."""
    left, _, right = torch.linalg.svd(matrix)
    return left @ right
