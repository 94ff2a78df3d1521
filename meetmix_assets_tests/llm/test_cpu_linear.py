from types import SimpleNamespace

import pytest
import torch

from meetmix_assets.llm import cpu_linear

needs_onednn = pytest.mark.skipif(not cpu_linear.onednn_keeps_float32(), reason="oneDNN would round on this CPU")


@pytest.mark.parametrize("has_onednn", [False, pytest.param(True, marks=needs_onednn)])
@pytest.mark.parametrize("bias", [False, True])
def test_faster_layers_give_the_same_values_for_any_shape_and_slice(monkeypatch, has_onednn, bias):
    monkeypatch.setattr(cpu_linear, "onednn_is_faster", lambda: has_onednn)
    torch.manual_seed(0)
    layer, batch = torch.nn.Linear(48, 20, bias), torch.randn(3, 48, 48)
    inputs = [batch, batch[0], batch[0, 0], batch[:, -1:], batch[:1, 5:], batch.mT, batch[0].T, batch[None], batch[:0]]
    with torch.no_grad():
        expected = [layer(x) for x in inputs]
    cpu_linear.speed_up_linear_layers(layer, small_batches=True)
    assert (type(layer) is not torch.nn.Linear, layer.weight.is_contiguous()) == (has_onednn, has_onednn)
    with torch.inference_mode():
        torch.testing.assert_close([layer(x) for x in inputs], expected)


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 576, 1536), (30, 1536, 576), (700, 576, 8), (90, 8, 576)])
def test_faster_products_keep_float32_forward_and_backward(rows, inputs, outputs):
    torch.manual_seed(0)
    x, weight, gradient = torch.randn(rows, inputs), torch.randn(inputs, outputs), torch.randn(rows, outputs)

    def products(dtype):
        factors = [tensor.to(dtype, copy=True).requires_grad_() for tensor in (x, weight)]
        result = torch.mm(*factors)
        return result, *torch.autograd.grad(result, factors, gradient.to(dtype))

    before = torch.backends.mkldnn.matmul.fp32_precision
    with cpu_linear.faster_products(SimpleNamespace(device=x.device, dtype=x.dtype)):
        found = products(torch.float32)
    assert torch.backends.mkldnn.matmul.fp32_precision == before
    for ours, exact in zip(found, products(torch.float64), strict=True):
        assert (ours - exact).norm() < 1e-6 * exact.norm()  # With bfloat16 factors it would be 2e-3.
