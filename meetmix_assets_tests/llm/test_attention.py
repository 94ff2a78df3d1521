"""Float32 attention never holds a square matrix of scores. Without a GPU, the CPU follows CUDA's choice of kernel."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import LlamaConfig

from meetmix_assets.evaluation.likelihood import likelihoods
from meetmix_assets.llm import attention, models
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.transformers_engine import TransformersEngine
from meetmix_assets.training import loss, qlora
from meetmix_assets_tests.llm.test_transformers_engine import answers, request
from meetmix_assets_tests.tiny_models import save_model
from meetmix_assets_tests.training.test_qlora import example
from meetmix_assets_tests.training.test_same_gradients import PLAIN, SIZES, assert_same


@pytest.fixture(scope="module")
def grouped_model(tmp_path_factory):
    config = LlamaConfig(**SIZES | {"hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2})
    return ModelSource(str(save_model(tmp_path_factory.mktemp("grouped"), config)))


@pytest.fixture(autouse=True)
def _as_on_a_gpu_without_bfloat16(monkeypatch):
    attend = torch.nn.functional.scaled_dot_product_attention

    def as_cuda_does(query, key, *others, **options):
        has_fused_kernel = query.shape[1] == key.shape[1]
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION if has_fused_kernel else SDPBackend.MATH):
            return attend(query, key, *others, **options)

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    if not torch.cuda.is_available():
        monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", as_cuda_does)
        cases = {("cpu", dtype) for device, dtype in attention._NO_FUSED_GQA_KERNEL if device == "cuda"}
        monkeypatch.setattr(attention, "_NO_FUSED_GQA_KERNEL", cases)
    assert models.pick_dtype() == torch.float32


@contextmanager
def plain_kernel_calls():
    """Yields a list that, after the block, has each call to the kernel that holds all the scores."""
    calls = []
    with torch.autograd.profiler.profile() as profile:
        yield calls
    calls += [event for event in profile.function_events if event.name == "aten::_scaled_dot_product_attention_math"]


def training(source, **settings):
    recipe = replace(PLAIN, bnb_4bit_compute_dtype="float32", **settings)
    model = qlora.build_model(source, recipe, seed=0).train()
    losses = loss.accumulate_gradients(model, [example(90, 5), example(20, 5), example(30, 5)], recipe)
    return torch.tensor(losses), torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])


def packed_training(source):
    return training(source, packing=True)


def likelihood(source):
    return [score.per_token for score in likelihoods(source, [example(90, 5)])]


def generation(source, texts=("The council voted. " * 9,)):
    return [list(answer.text.encode()) for answer in answers(TransformersEngine(source), list(map(request, texts)))]


def batched_generation(source):
    return generation(source, ["The council voted. " * 9, "The bridge."])


@pytest.mark.parametrize("work", [training, packed_training, likelihood, generation, batched_generation])
def test_the_same_result_comes_from_a_fused_kernel(grouped_model, work, monkeypatch):
    with plain_kernel_calls() as calls:
        result = work(grouped_model)
    assert not calls

    monkeypatch.setattr(attention, "_NO_FUSED_GQA_KERNEL", set())
    with plain_kernel_calls() as calls_of_transformers:
        assert_same(work(grouped_model), result)
    assert calls_of_transformers or torch.cuda.is_available()  # A later torch may have a fused kernel for this.
