import copy

import onnxruntime
import pytest
import torch
from torch.testing import assert_close

from hastcw import Aligner, ConceptWhitening, SemanticConstraintLoss, convert, pool, record
from hastcw.nn.export import WithConcepts
from tests.nn.samples import small_cnn
from tests.trees import orchard

ANY_BATCH = ({0: torch.export.Dim("batch")},)


@pytest.fixture
def model():
    """Converted, aligned and trained a little, so that its stored matrices are out of date."""
    images = torch.randn(11, 3, 7, 7)
    model = convert(small_cnn(), orchard(), layers=["1", "4"], batches=[images])
    Aligner(model, orchard()).align([(images, torch.arange(11))])
    model.train()(2 * images + 1)
    torch.compiler.reset()
    return model


def answers(model, images):
    with record(model) as seen:
        return model(images), pool(seen["4"])


def test_torch_export_gives_the_output_and_the_concept_activations(model, tmp_path):
    program = torch.export.export(WithConcepts(model).eval(), (torch.randn(2, 3, 7, 7),), dynamic_shapes=ANY_BATCH)
    torch.export.save(program, tmp_path / "model.pt2")
    images = torch.randn(5, 3, 7, 7)
    assert_close(torch.export.load(tmp_path / "model.pt2").module()(images), answers(model, images))


def test_onnx_gives_the_output_and_the_concept_activations(model, tmp_path):
    path, images = tmp_path / "model.onnx", torch.randn(5, 3, 7, 7)
    torch.onnx.export(WithConcepts(model).eval(), (images[:2],), path, input_names=["x"], dynamic_shapes=ANY_BATCH)
    outputs = onnxruntime.InferenceSession(path).run(None, {"x": images.numpy()})
    assert_close([torch.tensor(output) for output in outputs], answers(model, images), atol=1e-4, rtol=0)


def test_a_training_step_compiles_to_one_graph_with_the_same_gradients(model):
    eager, loss = copy.deepcopy(model), SemanticConstraintLoss(orchard())
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    compiled_loss = torch.compile(loss, backend="aot_eager", fullgraph=True)
    for images in torch.randn(2, 11, 3, 7, 7):
        for network, criterion in ((eager, loss), (compiled, compiled_loss)):
            logits, z = answers(network, images)
            (logits.square().mean() + criterion(z, torch.arange(11))).backward()
    assert_close([p.grad for p in model.parameters()], [p.grad for p in eager.parameters()], atol=1e-4, rtol=1e-3)
    assert_close(model.state_dict(), eager.state_dict())


@pytest.mark.parametrize("shape", [(4, 2, 6, 6), (4, 9)], ids=["wide maps", "fewer samples than channels"])
def test_the_compiled_layer_matches_on_other_shapes_too(shape):
    layer, z, grad = ConceptWhitening(shape[1], shrinkage=1), torch.randn(shape, requires_grad=True), torch.randn(shape)
    eager, compiled = layer(z), torch.compile(layer, backend="aot_eager", fullgraph=True)(z)
    assert_close(compiled, eager)
    assert_close(torch.autograd.grad(compiled, z, grad), torch.autograd.grad(eager, z, grad))


def test_a_compiled_model_is_recorded_and_follows_its_alignment_without_compiling_again(model):
    compiled, images = torch.compile(model.eval(), backend="eager"), torch.randn(11, 3, 7, 7)
    compiled(images)
    answers(compiled, images)
    Aligner(compiled, orchard()).align([(images, torch.arange(11))])
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(answers(compiled, images), answers(model, images))
