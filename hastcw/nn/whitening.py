"""The concept whitening layer."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.tree import ConceptTree, check_is_tree
from hastcw.nn.distributed import local_rows
from hastcw.nn.precision import no_autocast
from hastcw.nn.zca import CovarianceWhitening, GramWhitening, spectrum

_WIDE = 2048
"""Past so many channels, each decomposition of a C × C matrix takes seconds or minutes."""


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

    It computes in float32 at least, under autocast and after `half()` too. Dead or duplicate channels, and batches
    smaller than C, give finite outputs and gradients. A batch with NaN gives NaN, and leaves the running statistics as
    they were. In training mode there is no second derivative, and on CUDA the host waits once a step for `eigh`.

    A batch with fewer places than channels is whitened through its Gram matrix, so a step grows as C² and not as C³.
    Evaluation still needs a C × C `eigh` whenever the statistics have changed.

    Args:
        channels: C. The input is (N, C) or (N, C, ...), and the output has its shape, dtype and memory layout.
        tree: The concepts. Without it the layer only whitens. Too few channels serve those nearest the top.
        shrinkage: ε. The default really whitens; about 1 generalises better from few images.
        momentum: The weight of a new batch in the running statistics.
        channel_dim: Where the channels are: −1 for tokens (N, T, C) and for maps shaped (N, H, W, C).
    """

    rotation: Tensor
    running_mean: Tensor
    running_covariance: Tensor
    num_batches_tracked: Tensor
    matrix: Tensor
    """QᵀW of the running statistics. It is stored because `eigh` is slow and does not export, and is never saved.

    A compiled graph cannot renew it, so it is kept fresh in evaluation mode. In training mode it is left to go stale.
    """
    _zca: tuple[object, Tensor] | None = None
    """A version of Σ and its W, so that a new Q needs no `eigh`."""
    _waiting = False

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
        self.register_buffer("matrix", torch.eye(channels).div_(math.sqrt(1 + shrinkage)), persistent=False)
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
                few = local_rows(z.numel() // self.channels, z.device)[1] < self.channels
                whitening = GramWhitening if few else CovarianceWhitening
                whitened, mean, spread = whitening.apply(places, self.rotation, self.shrinkage)
                self._track(mean.to(self.rotation.dtype), spread.to(self.rotation.dtype), as_rows=few)
            elif self._waiting:
                whitened = places.clone()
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
        self._zca, self._waiting = None, False
        self._renew()

    @contextmanager
    def awaiting_statistics(self) -> Iterator[None]:
        """Until `set_statistics`, a wide layer passes its input on, and so solves for no W that is about to go."""
        self._waiting = self.channels > _WIDE
        try:
            yield
        finally:
            self._waiting = False
            if not self.training:
                self._store_if_stale()

    def set_rotation(self, rotation: Tensor) -> None:
        """Replace Q (C, C)."""
        self.rotation.copy_(rotation)
        self._renew()

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._zca = None
        elif not self._waiting:
            self._store_if_stale()
        return super().train(mode)

    def extra_repr(self) -> str:
        return f"{self.channels}, axes={len(self.axes)}, shrinkage={self.shrinkage}, momentum={self.momentum}"

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"records": [], "_zca": None}

    def _track(self, mean: Tensor, spread: Tensor, *, as_rows: bool) -> None:
        """Keep the statistics of the recent batches taken together. `spread` is the batch's Σ, or its centred rows.

        Σ is averaged and not W, which a batch smaller than C blows up. The first batches get a plain average, so the
        starting values never count. A batch that overflowed is passed over, without a wait for the device.
        """
        finite = (spread.square().mean() if as_rows else spread.trace()).isfinite()
        self.num_batches_tracked.add_(finite)
        weight = torch.where(finite, (1 / self.num_batches_tracked.to(mean.dtype)).clamp_min(self.momentum), 0)
        shift, spread = torch.where(finite, mean - self.running_mean, 0), torch.where(finite, spread, 0)
        self.running_mean.add_(weight * shift)
        if as_rows:
            rows = torch.cat([spread.mul_((weight / len(spread)).sqrt()), (weight * (1 - weight)).sqrt() * shift[None]])
            self.running_covariance.mul_(1 - weight).addmm_(rows.T, rows)
        else:
            self.running_covariance.lerp_(spread.addr_((1 - weight) * shift, shift), weight)

    def _versions(self) -> list[object]:
        """Changes when anything writes to Σ or Q, as weight averaging does behind the layer's back."""
        return [(id(t), t.is_inference() or t._version) for t in (self.running_covariance, self.rotation)]

    def _renew(self) -> None:
        """After a write of the layer's own, which a tensor made in inference mode does not count."""
        self._stored_at = None
        if self.training:
            self._keep_orthogonal()
        else:
            self._store_if_stale()

    def _keep_orthogonal(self) -> None:
        """An average of rotations is none, and shows it in shorter columns. One probe stands in for the rest of QᵀQ."""
        if self.rotation.is_meta:
            return
        rotation = self.rotation.cpu().to(solving_dtype(self))
        probe = rotation.new_full((self.channels,), self.channels**-0.5)
        with no_autocast(rotation):
            errors = torch.cat([rotation.norm(dim=0).square() - 1, rotation @ probe @ rotation - probe])
            # Each turn that is solved in float32 adds some 1e-6.
            if errors.abs().max() > (1e-5 if rotation.dtype == torch.float64 else 1e-3):
                self.rotation.copy_(nearest_orthogonal(rotation))

    def _store_if_stale(self) -> None:
        if torch.compiler.is_compiling() or self.rotation.is_meta or self._stored_at == self._versions():
            return
        self._keep_orthogonal()
        dtype, version = solving_dtype(self), [self._versions()[0], self.shrinkage]
        # A later backward pass may need the matrix.
        with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
            if self._zca is None or self._zca[0] != version:
                scales, basis = spectrum(self.running_covariance.cpu().to(dtype), self.shrinkage)
                self._zca = version, (basis / scales) @ basis.T
            self.matrix = (self.rotation.cpu().to(dtype).T @ self._zca[1]).to(self.rotation)
        self._stored_at = self._versions()

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self._zca = None
        self._renew()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Let `model.half()` and its kin move the buffers, but not round them."""

        def unrounded(tensor: Tensor) -> Tensor:
            changed = fn(tensor)
            return tensor.to(changed.device) if changed.is_floating_point() and changed.itemsize < 4 else changed

        self._zca = None
        return super()._apply(unrounded, recurse)


def solving_dtype(layer: ConceptWhitening) -> torch.dtype:
    """What a layer's W and Q are solved in, on the CPU since not every device has float64.

    In float64 a saved model gives the same matrix on any machine. A wide layer would spend minutes on it, so there the
    layer's own dtype serves, provided that shrinkage keeps Σ well conditioned.
    """
    return layer.rotation.dtype if layer.channels > _WIDE and layer.shrinkage >= 0.1 else torch.float64


def mix_channels(z: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """`matrix @ z + bias` at every place of z (N, C, ...), in z's memory layout.

    Only the CPU convolves. By default cuDNN would round to TF32's ten bits, which a matrix product does not.
    """
    if z.dim() == 4 and z.is_cpu:
        return F.conv2d(z, matrix[:, :, None, None], bias)
    if z.dim() == 2 or z.stride(1) == 1:
        return F.linear(z.movedim(1, -1), matrix, bias).movedim(-1, 1)
    mixed = matrix.expand(z.shape[0], -1, -1) @ z.flatten(2)
    return (mixed if bias is None else mixed + bias[:, None]).view(z.shape)


def nearest_orthogonal(matrix: Tensor) -> Tensor:
    """UVᵀ, from the singular value decomposition of the matrix."""
    left, _, right = torch.linalg.svd(matrix)
    return left @ right
