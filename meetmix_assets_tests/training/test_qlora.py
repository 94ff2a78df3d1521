import random
import subprocess
import sys
from dataclasses import replace
from itertools import product

import bitsandbytes
import pytest
import torch
from safetensors.torch import load_file

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm import kept_model
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.models import pick_dtype
from meetmix_assets.study.training import Training
from meetmix_assets.training import base_model, cpu_lora, qlora, spare_memory
from meetmix_assets.training.checkpoint import RunState, restore_checkpoint, save_checkpoint
from meetmix_assets.training.loss import accumulate_gradients, example_losses
from meetmix_assets.training.recipe import Epoch, Example, History, Losses, TrainingSettings

# float32 on a GPU too, so that the comparisons can be tight. Rank 64 is large enough for 8-bit optimiser state.
RECIPE = replace(
    TrainingSettings(**Training().model_dump()),
    r=64,
    learning_rate=3e-3,
    gradient_accumulation_steps=2,
    bnb_4bit_compute_dtype="float32",
)


def example(prompt, reply, domain="a", seed=0):
    draw = random.Random(f"{prompt} {reply} {seed}")
    return Example(domain, draw.choices(range(10, 700), k=prompt), draw.choices(range(10, 40), k=reply))


TRAIN = [example(20 + n, 5 + n, "ab"[n % 2]) for n in range(7)]
DEV = [example(25, 6, "a"), example(15, 9, "b"), example(18, 4, "b")]


def train(model, folder, recipe=RECIPE, seed=42):
    folder.mkdir(exist_ok=True)
    trained = qlora.train_adapter(
        model, TRAIN, DEV, recipe, seed, adapter_folder=folder / "adapter", checkpoint=folder / "checkpoint.pt"
    )
    return trained, load_file(folder / "adapter" / "adapter_model.safetensors")


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def gradient(model, step, recipe):
    model.zero_grad()
    accumulate_gradients(model, step, recipe)
    return torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])


@pytest.fixture
def model(tiny_model):
    return qlora.build_model(tiny_model, replace(RECIPE, lora_dropout=0.0), seed=0).train()


def script_dev_losses(monkeypatch, values):
    """An exception among the values is raised in its turn. Returns the weights seen at each dev pass."""
    remaining, seen = iter(values), []

    def scripted(model, *_):
        if isinstance(value := next(remaining), BaseException):
            raise value
        seen.append(qlora.adapter_weights(model))
        return Losses(value, {"a": value})

    monkeypatch.setattr(qlora, "dev_losses", scripted)
    return seen


def test_the_base_is_nf4_and_only_the_adapter_trains(tiny_model):
    model = qlora.build_model(tiny_model, replace(RECIPE, spare_memory=0), seed=0)
    layers = [module for module in model.modules() if isinstance(module, bitsandbytes.nn.Linear4bit)]
    assert len(layers) == 2 * 7
    assert all(layer.weight.quant_state.quant_type == "nf4" and layer.weight.quant_state.nested for layer in layers)
    assert all(("lora_" in name) == parameter.requires_grad for name, parameter in model.named_parameters())


def test_the_loss_is_transformers_own_with_the_prompt_masked_and_the_end_token_supervised(model, tiny_model):
    encoder = ChatEncoder.load(tiny_model)
    assert encoder.tokenizer.pad_token_id == encoder.end_of_turn
    batch = [
        Example("a", encoder.encode_prompt([{"role": "user", "content": question}]), encoder.encode_reply(answer))
        for question, answer in [
            ("Why?", "Because the council voted to mend the bridge."),
            ("And the park, then?", "No."),
        ]
    ]
    for one, ours in zip(batch, example_losses(model, batch).tolist(), strict=True):
        assert one.reply_ids[-1] == encoder.end_of_turn
        ids = torch.tensor([[*one.prompt_ids, *one.reply_ids]], device=model.device)
        labels = ids.clone()
        labels[0, : len(one.prompt_ids)] = -100
        assert ours == pytest.approx(model(input_ids=ids, labels=labels).loss.item(), rel=1e-4)


@pytest.mark.parametrize(("loss_mean", "shares"), [("examples", (1 / 2, 1 / 2)), ("tokens", (2 / 202, 200 / 202))])
def test_a_batch_of_two_and_two_accumulated_steps_give_the_same_gradient(model, loss_mean, shares):
    recipe, step = replace(RECIPE, loss_mean=loss_mean), [example(30, 2), example(10, 200)]
    batched = gradient(model, step, replace(recipe, per_device_train_batch_size=2, gradient_accumulation_steps=1))
    by_definition = sum(share * gradient(model, [one], recipe) for share, one in zip(shares, step, strict=True))
    torch.testing.assert_close(gradient(model, step, recipe), batched, rtol=1e-3, atol=1e-6)
    torch.testing.assert_close(by_definition, batched, rtol=1e-3, atol=1e-6)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU keeps peft's own pass")
def test_the_cpus_lora_pass_is_pefts_under_the_same_mask(tiny_model):
    layer = (
        qlora.build_model(tiny_model, replace(RECIPE, lora_dropout=0.25), seed=0).get_decoder().layers[0].mlp.up_proj
    )
    torch.nn.init.normal_(layer.lora_B["default"].weight)
    x = torch.randn(2, 501, 64)
    torch.testing.assert_close(layer.eval()(x), type(layer).forward(layer, x))
    torch.manual_seed(1)
    ours = layer.train()(x)
    torch.manual_seed(1)
    mask = cpu_lora.dropout_mask(x.shape, 0.25)
    layer.lora_dropout["default"].forward = lambda x: x * mask / 0.75
    torch.testing.assert_close(ours, type(layer).forward(layer, x))
    assert mask.float().mean() == pytest.approx(0.75, abs=0.01)
    assert not torch.equal(mask, cpu_lora.dropout_mask(x.shape, 0.25))


def test_a_dev_pass_leaves_the_gradient_as_it_was(tiny_model):
    model = qlora.build_model(tiny_model, replace(RECIPE, lora_dropout=0.0, spare_memory=0), seed=0).train()
    before = gradient(model, TRAIN[:2], RECIPE)
    qlora.dev_losses(model, DEV, RECIPE)
    torch.testing.assert_close(gradient(model.train(), TRAIN[:2], RECIPE), before)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_spending_spare_memory_changes_nothing(tiny_model, tmp_path, dtype):
    recipe = replace(RECIPE, num_train_epochs=1, bnb_4bit_compute_dtype=dtype)
    _, frugal = train(tiny_model, tmp_path / "frugal", replace(recipe, spare_memory=0))
    torch.testing.assert_close(train(tiny_model, tmp_path / "fast", recipe)[1], frugal)


@pytest.mark.skipif(torch.cuda.is_available(), reason="it sets the limit of a CPU")
def test_only_a_sequence_that_would_not_fit_is_checkpointed(tiny_model, monkeypatch):
    monkeypatch.setattr(spare_memory, "MOST_SPARE_BYTES_ON_A_CPU", 5e6)
    model, passes = qlora.build_model(tiny_model, RECIPE, seed=0).train(), []
    assert not any(isinstance(module, bitsandbytes.nn.Linear4bit) for module in model.modules())
    model.get_decoder().layers[0].self_attn.register_forward_pre_hook(lambda *_: passes.append(1))
    for length, expected in ((1000, 2), (50, 1), (1000, 2)):
        passes.clear()
        accumulate_gradients(model, [example(length, 5)], RECIPE)
        assert len(passes) == expected


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_training_lowers_the_loss_in_every_domain(tiny_model, tmp_path, dtype):
    trained, _ = train(tiny_model, tmp_path, replace(RECIPE, num_train_epochs=3, bnb_4bit_compute_dtype=dtype))
    first, _, last = (epoch.train.by_domain for epoch in trained.history.epochs)
    assert all(last[domain] < first[domain] - 0.5 for domain in "ab")
    best = trained.history.best(RECIPE).dev
    assert best.pooled == pytest.approx((best.by_domain["a"] + 2 * best.by_domain["b"]) / 3)
    assert (trained.steps_per_epoch, trained.precision) == (4, f"nf4+{dtype}")


@pytest.mark.skipif(torch.cuda.is_available(), reason="it is about a CPU's instructions")
@pytest.mark.parametrize(("is_native", "dtype"), [(True, "bfloat16"), (False, "float32")])
def test_a_cpu_trains_in_bfloat16_only_if_it_has_the_instructions(tiny_model, tmp_path, monkeypatch, is_native, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": is_native})
    trained, _ = train(tiny_model, tmp_path, replace(RECIPE, num_train_epochs=1, bnb_4bit_compute_dtype="auto"))
    assert trained.precision == f"nf4+{dtype}"
    assert pick_dtype() == torch.float32, "generation stays exact"


def test_the_seed_decides_the_adapter(tiny_model, tmp_path):
    recipe = replace(RECIPE, num_train_epochs=1)
    first, again, other = (train(tiny_model, tmp_path / str(n), recipe, seed)[1] for n, seed in enumerate([1, 1, 2]))
    assert same_weights(first, again)
    assert not same_weights(first, other)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU keeps no model")
@pytest.mark.parametrize("spare_memory", [0, 0.4])
def test_an_adapter_does_not_depend_on_what_was_trained_before_it(tiny_model, tmp_path, monkeypatch, spare_memory):
    recipe = replace(RECIPE, num_train_epochs=1, spare_memory=spare_memory)
    monkeypatch.setattr(base_model, "_kept", kept_model.KeptModel())
    with monkeypatch.context() as never_kept:
        never_kept.setattr(kept_model, "MOST_KEPT_BYTES", 0)
        alone, weights = train(tiny_model, tmp_path / "alone", recipe)
    other = qlora.build_model(tiny_model, replace(recipe, r=4, packing=True, target_modules=["q_proj"]), seed=7)
    for parameter in other.parameters():
        parameter.data.zero_()
    monkeypatch.setattr(base_model, "load_4bit_model", lambda *_: pytest.fail("it is quantised again"))
    after, weights_after = train(tiny_model, tmp_path / "after", recipe)
    assert same_weights(weights_after, weights)
    assert after.history == alone.history


def test_early_stopping_keeps_the_best_epoch(tiny_model, tmp_path, monkeypatch):
    seen = script_dev_losses(monkeypatch, [2.0, 1.0, 0.8, 0.9, 0.95])
    trained, saved = train(tiny_model, tmp_path)
    assert [epoch.number for epoch in trained.history.epochs] == [1, 2, 3, 4]
    assert same_weights(saved, seen[2])
    assert not same_weights(saved, seen[4])


def test_a_run_killed_after_one_worse_epoch_ends_as_if_it_had_not_been(tiny_model, tmp_path, monkeypatch):
    undisturbed_seen = script_dev_losses(monkeypatch, [2.0, 1.0, 0.8, 0.9, 0.95])
    undisturbed, weights = train(tiny_model, tmp_path / "undisturbed")
    resumed_seen = script_dev_losses(monkeypatch, [2.0, 1.0, 0.8, 0.9, KeyboardInterrupt(), 0.95])
    with pytest.raises(KeyboardInterrupt):
        train(tiny_model, tmp_path / "killed")
    resumed, resumed_weights = train(tiny_model, tmp_path / "killed")
    assert resumed.history == undisturbed.history
    assert same_weights(resumed_weights, weights)
    assert same_weights(resumed_seen[-1], undisturbed_seen[-1])


@pytest.mark.parametrize("optim", ["paged_adamw_8bit", "adamw_torch"])
def test_a_run_killed_within_an_epoch_repeats_no_finished_step(tiny_model, tmp_path, monkeypatch, optim):
    recipe = replace(RECIPE, num_train_epochs=2, optim=optim)
    undisturbed, weights = train(tiny_model, tmp_path / "undisturbed", recipe)
    steps = []

    def dies_at_the_sixth_step(*arguments):
        steps.append(arguments[1])
        if len(steps) == 6:
            raise KeyboardInterrupt
        return accumulate_gradients(*arguments)

    monkeypatch.setattr(qlora, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(qlora, "accumulate_gradients", dies_at_the_sixth_step)
    with pytest.raises(KeyboardInterrupt):
        train(tiny_model, tmp_path / "killed", recipe)
    resumed, resumed_weights = train(tiny_model, tmp_path / "killed", recipe)
    assert len(steps) == 2 * 4 + 1
    assert resumed.history == undisturbed.history
    assert same_weights(resumed_weights, weights)


def test_a_checkpoint_names_no_class_of_ours(tiny_model, tmp_path, monkeypatch):
    script_dev_losses(monkeypatch, [2.0, 1.0, KeyboardInterrupt()])
    with pytest.raises(KeyboardInterrupt):
        train(tiny_model, tmp_path)
    [file] = tmp_path.rglob("checkpoint*")
    assert torch.load(file, weights_only=True)["state"]["history"]["epochs"][0]["dev"]["pooled"] == 1.0


def test_selecting_on_macro_loss_can_choose_another_epoch():
    losses = [Losses(1.0, {"small": 3.0, "large": 0.9}), Losses(1.1, {"small": 2.0, "large": 1.0})]
    history = History(losses[0], tuple(Epoch(number, dev, dev) for number, dev in enumerate(losses, 1)))
    assert (history.best(RECIPE).number, history.best(replace(RECIPE, select_on="macro")).number) == (1, 2)


def test_a_diverged_run_stores_no_adapter(tiny_model, tmp_path):
    with pytest.raises(MeetMixError, match="diverged"):
        train(tiny_model, tmp_path, replace(RECIPE, learning_rate=1e30))
    assert not (tmp_path / "adapter").exists()


def test_a_misspelt_target_module_is_named(tiny_model):
    with pytest.raises(MeetMixError, match="no module named 'v_porj'"):
        qlora.build_model(tiny_model, replace(RECIPE, target_modules=["q_proj", "v_porj"]), seed=0)


def test_training_imports_with_only_the_gpu_libraries():
    absent = ["dagster", "duckdb", "polars", "pydantic", "llguidance", "sentencex"]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
        "import meetmix_assets.training.qlora, meetmix_assets.llm.window"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_paged_optimiser_gets_its_moments_back_in_paged_memory(tiny_model, tmp_path):
    """Only a GPU pages, so this follows the buffers that bitsandbytes hands out."""
    model, buffers = qlora.build_model(tiny_model, TrainingSettings(**Training().model_dump()), 0), []
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]

    class Paged(bitsandbytes.optim.AdamW8bit):
        def get_state_buffer(self, parameter, dtype):
            buffers.append(torch.zeros_like(parameter, dtype=dtype))
            return buffers[-1]

    first, second = Paged(parameters), Paged(parameters)
    sum(parameter.sum() for parameter in parameters).backward()
    first.step()
    schedule, second.is_paged = torch.optim.lr_scheduler.ConstantLR(first), True
    save_checkpoint(tmp_path / "checkpoint.pt", RunState(History(Losses(0.0, {}))), model, first, schedule)
    restore_checkpoint(tmp_path / "checkpoint.pt", model, second, schedule)
    for parameter, moment in product(parameters, ("state1", "state2")):
        assert any(second.state[parameter][moment] is buffer for buffer in buffers)
        assert torch.equal(second.state[parameter][moment], first.state[parameter][moment])
