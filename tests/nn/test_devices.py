"""What a CPU can show of other devices: which operations they would be asked for."""

from collections import Counter

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from hastcw.nn.alignment import Aligner
from hastcw.nn.whitening import ConceptWhitening, mix_channels
from hastcw.nn.zca import spectrum
from tests.nn.samples import clusters
from tests.trees import orchard


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.dtypes = Counter(), set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.names[operation.overloadpacket.__name__] += 1
        self.dtypes.add(getattr(result, "dtype", None))
        return result


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_off_the_cpu_channels_are_mixed_without_a_convolution(monkeypatch, layout):
    random = torch.Generator().manual_seed(0)
    z, matrix, bias = (torch.randn(shape, generator=random) for shape in [(2, 3, 4, 5), (3, 3), (3,)])
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    with Operations() as seen:
        mixed = mix_channels(z.contiguous(memory_format=layout), matrix, bias)
    assert "convolution" not in seen.names
    assert mixed.is_contiguous(memory_format=layout)
    assert_close(mixed, torch.einsum("dc,nchw->ndhw", matrix, z) + bias[:, None, None])


@pytest.mark.parametrize("rows", [3, 20], ids=["through the Gram matrix", "through the covariance"])
def test_in_a_step_a_layer_makes_the_host_wait_only_for_one_eigh(rows):
    """A meta tensor has no values, so whatever would fetch one from the device raises."""
    layer, z = ConceptWhitening(8).to("meta"), torch.empty(rows, 8, device="meta", requires_grad=True)
    with Operations() as seen:
        layer(z).sum().backward()
    assert {name: count for name, count in seen.names.items() if "linalg" in name} == {"_linalg_eigh": 1}


def test_mps_is_not_asked_for_eigh():
    class OnMps(torch.Tensor):
        is_mps = True

        def cpu(self):
            return self.as_subclass(torch.Tensor)

        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            assert function is not torch.linalg.eigh
            return super().__torch_function__(function, types, args, kwargs)

    scales, _ = spectrum(torch.tensor([4.0, 9.0]).diag().as_subclass(OnMps), 0)
    assert scales.tolist() == pytest.approx([2, 3])


@pytest.mark.parametrize("run", ["head_run", "inside_run"])
def test_prediction_makes_no_tensor_in_float64(request, colour_images, run):
    run = request.getfixturevalue(run)
    assert not run.model.training  # and so its whitening has been solved, on the CPU
    with Operations() as seen:
        run.predict(colour_images / "test/Weed", guarantee=0.5, nearest=1)
    assert torch.float32 in seen.dtypes
    assert torch.float64 not in seen.dtypes


@pytest.mark.parametrize("solver", ["procrustes", "cayley"])
def test_a_tensor_leaves_its_device_before_it_is_widened(solver):
    """torch casts on the source's side, and MPS has no float64."""

    class OnMps(torch.Tensor):
        def cpu(self):
            return self.as_subclass(torch.Tensor)

        def to(self, *args, **kwargs):
            moved = self.cpu().to(*args, **kwargs)
            assert moved.dtype != torch.float64
            return moved.as_subclass(OnMps)

    layer = ConceptWhitening(16, orchard())
    for name, buffer in list(layer.named_buffers()):
        setattr(layer, name, buffer.as_subclass(OnMps))
    Aligner(layer, orchard(), solver=solver).align([clusters(orchard(), 16)])
    assert not torch.equal(layer.rotation, torch.eye(16))
