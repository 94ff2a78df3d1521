"""Chunks, padding and packing save memory or time, and must give the loss and the gradient of the plain pass."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import CohereConfig, Gemma2Config, GraniteConfig, GraniteMoeHybridConfig, LlamaConfig, MistralConfig

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.time_limit import time_is_nearly_up
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import empty_model
from meetmix_assets.llm.transformers_engine import TransformersEngine
from meetmix_assets.training import logits, loss, packing, qlora
from meetmix_assets.training.targets import peft_targets
from meetmix_assets_tests.llm.test_transformers_engine import answers, request
from meetmix_assets_tests.tiny_models import SMALL, save_model, save_multimodal_model
from meetmix_assets_tests.training.test_qlora import DEV, RECIPE, example, train

PLAIN = replace(RECIPE, lora_dropout=0.0, r=4, spare_memory=0)
STEP = [example(20, 9), example(90, 40), example(5, 30, "b"), example(40, 3), example(61, 7, "b")]
SIZES = SMALL | {"vocab_size": 768, "num_key_value_heads": 1, "initializer_range": 0.3}


def losses_and_gradient(source, recipe):
    model = qlora.build_model(source, recipe, seed=0).train()
    torch.manual_seed(1)
    parameters = [torch.nn.init.normal_(p, std=0.05) for p in model.parameters() if p.requires_grad]
    losses = loss.accumulate_gradients(model, STEP, recipe)
    dev = qlora.dev_losses(model, [*DEV, *STEP], recipe).by_domain
    return torch.tensor([*losses, *dev.values()]), torch.cat([p.grad.flatten() for p in parameters])


def assert_same(first, second):
    torch.testing.assert_close(first, second, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "config",
    [
        LlamaConfig(**SIZES),
        Gemma2Config(**SIZES, head_dim=16, final_logit_softcapping=2.0, attn_logit_softcapping=None),
        GraniteConfig(**SIZES, logits_scaling=4.0),
        CohereConfig(**SIZES, bos_token_id=0, eos_token_id=1),
    ],
    ids=lambda config: config.model_type,
)
def test_the_loss_in_chunks_never_holds_more_logits_than_one_chunk(config, tmp_path, monkeypatch):
    source, recipe = ModelSource(str(save_model(tmp_path, config))), replace(PLAIN, per_device_train_batch_size=2)
    whole, rows, cross_entropy = losses_and_gradient(source, recipe), [], logits.cross_entropy
    monkeypatch.setattr(logits, "MOST_LOGITS", 8 * 768)
    monkeypatch.setattr(logits, "cross_entropy", lambda x, *a, **k: rows.append(len(x)) or cross_entropy(x, *a, **k))
    assert_same(losses_and_gradient(source, recipe), whole)
    assert max(rows) == 8


def test_a_model_whose_logits_cannot_be_repeated_gets_the_plain_loss(tmp_path, monkeypatch):
    source = ModelSource(str(save_model(tmp_path, LlamaConfig(**SIZES, logit_scale=3.0))))  # Llama ignores it.
    whole = losses_and_gradient(source, PLAIN)
    monkeypatch.setattr(logits, "MOST_LOGITS", 8 * 768)
    assert_same(losses_and_gradient(source, PLAIN), whole)


@pytest.mark.parametrize(("multiple", "is_packed"), [(128, False), (1, True), (128, True)])
def test_padding_and_packing_change_no_loss_and_no_gradient(tiny_model, monkeypatch, multiple, is_packed):
    plain, shapes, embed = losses_and_gradient(tiny_model, PLAIN), [], torch.nn.Embedding.forward
    monkeypatch.setattr(loss, "LENGTH_MULTIPLES", {"cpu": multiple, "cuda": multiple})
    monkeypatch.setattr(torch.nn.Embedding, "forward", lambda self, ids: shapes.append(ids.shape) or embed(self, ids))
    assert_same(losses_and_gradient(tiny_model, replace(PLAIN, packing=is_packed)), plain)
    assert all(rows == 1 and length % multiple == 0 for rows, length in shapes)
    assert (len(shapes) < 2 * len(STEP) + len(DEV)) == is_packed


@given(st.lists(st.integers(2, 300), min_size=1, max_size=40))
def test_packs_hold_each_example_once_and_are_no_longer_than_the_longest(lengths):
    packs = loss.passes_over([example(length - 1, 1) for length in lengths], replace(PLAIN, packing=True))
    assert sorted(position for pack in packs for position in pack) == list(range(len(lengths)))
    assert max(sum(lengths[position] for position in pack) for pack in packs) == max(lengths)


def test_packing_is_refused_where_examples_could_see_each_other(tiny_model, tmp_path, monkeypatch):
    with pytest.raises(MeetMixError, match="cannot be packed"):
        packing.require_packable(MistralConfig(**SIZES, sliding_window=64), "a model")
    attend = packing._attend_within_examples
    monkeypatch.setattr(packing, "_attend_within_examples", lambda *a, **k: attend(*a, **k | {"packed_lengths": None}))
    with pytest.raises(MeetMixError, match="cannot be packed"):
        qlora.build_model(tiny_model, replace(PLAIN, packing=True), seed=0)


@pytest.mark.parametrize("targets", [RECIPE.target_modules, ["all-linear"]])
def test_an_adapter_of_a_multimodal_model_leaves_the_vision_tower_alone(tmp_path, targets):
    source = ModelSource(str(save_multimodal_model(tmp_path / "model")))
    train(source, tmp_path, replace(PLAIN, target_modules=targets, num_train_epochs=1))
    names = load_file(tmp_path / "adapter/adapter_model.safetensors")
    assert (len(names), all("language_model" in name for name in names)) == (2 * 7 * 2, True)
    assert answers(TransformersEngine(source, adapter=tmp_path / "adapter"), [request("Hello.", 2)])[0].tokens


def test_granite_is_told_which_layers_it_has(tmp_path):
    settings = {"num_local_experts": 0, "layer_types": ["attention"] * 2, "mamba_n_heads": 4}
    model = empty_model(ModelSource(str(save_model(tmp_path, GraniteMoeHybridConfig(**SIZES, **settings)))))
    with pytest.raises(MeetMixError, match=r"no module named 'gate_proj'. Choose from input_linear.*all-linear"):
        peft_targets(model, RECIPE.target_modules, "granite")
    wanted = ["input_linear", "k_proj", "o_proj", "output_linear", "q_proj", "v_proj"]
    assert peft_targets(model, ["all-linear"], "granite") == wanted


def test_every_step_is_saved_once_the_time_limit_is_near(tiny_model, tmp_path, monkeypatch):
    saves = []
    monkeypatch.setattr(qlora, "save_checkpoint", lambda *_: saves.append(1))
    monkeypatch.setattr(time_is_nearly_up, "is_set", lambda: True)
    trained, _ = train(tiny_model, tmp_path, replace(PLAIN, num_train_epochs=1))
    assert len(saves) == trained.steps_per_epoch + 1
