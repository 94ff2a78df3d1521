import pytest
import torch

from meetmix_assets.llm import cpu_linear

needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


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
