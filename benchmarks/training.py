"""Time NF4 QLoRA steps against TRL's SFTTrainer, with its defaults and with the fastest settings that we found.

    python -m benchmarks.training                                   # SmolLM2-135M on real meetings
    python -m benchmarks.training --device cuda --shape mistral-7b  # random weights and tokens, with no network

With --shape, TRL is also tried padding-free and with Liger's kernels, and MeetMix with packing. One model is in memory
at a time, so each peak is its own. A setting that cannot run is listed with the reason.

Both sides have the paper's LoRA and optimiser, and take the mean loss over tokens, which is all that TRL offers. Both
compute in the type that MeetMix chooses for this machine, or in --dtype.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import torch
from peft import LoraConfig, get_peft_model_state_dict, set_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from transformers import AutoTokenizer, TrainerCallback

from benchmarks.measuring import OwnSeconds, in_fresh_process, options_parser, race, require, seconds_of, show
from benchmarks.training_core import SHAPES, peak_gigabytes, random_examples, save_random_model
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import dtype_name, load_4bit_model, pick_device, pick_training_dtype, release_memory
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.llm.window import Window
from meetmix_assets.study.training import Training
from meetmix_assets.training.loss import accumulate_gradients
from meetmix_assets.training.qlora import build_model, build_optimiser
from meetmix_assets.training.recipe import Example, TrainingSettings

Settings = dict[str, Any]


def real_examples(count: int, window_size: int) -> tuple[ModelSource, list[Example]]:
    from benchmarks.real_meetings import SMALL_MODEL, from_hub, real_meetings, reference_of

    source = from_hub(SMALL_MODEL)
    window = Window(ChatEncoder.load(source), load_prompt("summary"), window_size)
    fitted = list(filter(None, (window.fit_example(m.transcript, reference_of(m)) for m in real_meetings(4 * count))))
    return source, [Example("real", fit.prompt_ids, fit.reply_ids) for fit in fitted[:: len(fitted) // count][:count]]


def trl_trainer(
    source: ModelSource, examples: list[Example], recipe: TrainingSettings, folder: Path, settings: Settings
) -> Any:
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    rows = [
        {
            "input_ids": [*e.prompt_ids, *e.reply_ids],
            "completion_mask": [0] * len(e.prompt_ids) + [1] * len(e.reply_ids),
        }
        for e in examples
    ]
    on_gpu, dtype = pick_device().type == "cuda", pick_training_dtype(recipe.bnb_4bit_compute_dtype)
    settings = dict(settings)
    batch_size, attention = settings.pop("batch_size", 1), settings.pop("attention", None)
    model = load_4bit_model(source, dtype)
    if attention:
        model.set_attn_implementation(attention)
    arguments = SFTConfig(
        output_dir=str(folder),
        max_steps=1,
        max_length=None,
        completion_only_loss=True,
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=len(examples) // batch_size,
        optim="paged_adamw_8bit" if on_gpu else "adamw_8bit",
        bf16=dtype == torch.bfloat16,
        use_cpu=not on_gpu,
        report_to="none",
        save_strategy="no",
        disable_tqdm=True,
        **settings,
    )
    lora = {name: getattr(recipe, name) for name in ("r", "lora_alpha", "lora_dropout", "target_modules")}
    trainer = SFTTrainer(
        model,
        arguments,
        train_dataset=Dataset.from_list(rows),
        processing_class=source.load(AutoTokenizer),
        peft_config=LoraConfig(task_type="CAUSAL_LM", **lora),
    )
    for parameter in trainer.model.parameters() if dtype == torch.float32 else ():
        if parameter.requires_grad:  # TRL makes the adapter of a 4-bit model bfloat16, whatever `bf16` says.
            parameter.data = parameter.data.float()
    return trainer


def require_same_gradient(
    source: ModelSource, examples: list[Example], recipe: TrainingSettings, folder: Path
) -> Settings:
    """Check that MeetMix and TRL compute the same gradient.

    Dropout is off, and the adapter starts from nonzero weights so that every weight has a gradient.
    """
    recipe, found = replace(recipe, lora_dropout=0.0), {}
    model = build_model(source, recipe, seed=0).train()
    weights = {name: torch.randn_like(w) * 0.01 for name, w in get_peft_model_state_dict(model).items()}
    set_peft_model_state_dict(model, weights)
    losses = accumulate_gradients(model, examples, recipe)
    loss = sum(mean_loss * len(e.reply_ids) for mean_loss, e in zip(losses, examples, strict=True))
    loss /= sum(len(example.reply_ids) for example in examples)
    ours = _gradient(model)
    del model
    release_memory()

    class Recorder(TrainerCallback):  # type: ignore[misc]
        def on_pre_optimizer_step(self, *_: Any, model: Any, **__: Any) -> None:
            found["gradient"] = _gradient(model)

    trainer = trl_trainer(source, examples, recipe, folder, {"max_grad_norm": 1e9})
    set_peft_model_state_dict(trainer.model, weights)
    trainer.add_callback(Recorder())
    loss_gap = abs(trainer.train().training_loss - loss) / loss
    gradient_gap = float((found["gradient"] - ours).norm() / ours.norm())
    tolerance = 1e-3 if pick_training_dtype(recipe.bnb_4bit_compute_dtype) == torch.float32 else 5e-2
    require(max(loss_gap, gradient_gap) < tolerance, f"the loss, by {loss_gap}, or the gradient, by {gradient_gap}")
    return {"relative_loss_difference": loss_gap, "relative_gradient_difference": gradient_gap}


def our_step(
    source: ModelSource, examples: list[Example], recipe: TrainingSettings, pefts_lora: bool = False
) -> Callable[[], None]:
    model = build_model(source, recipe, seed=0).train()
    for layer in model.modules() if pefts_lora else ():
        if isinstance(layer, LoraLayer):
            del layer.forward  # Undo the patch from training/cpu_lora.py.
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = build_optimiser(parameters, recipe)

    def step() -> None:
        accumulate_gradients(model, examples, recipe)
        float(torch.nn.utils.clip_grad_norm_(parameters, recipe.max_grad_norm))
        optimiser.step()
        optimiser.zero_grad()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    return step


def trl_step(trainer: Any) -> Callable[[], OwnSeconds]:
    """Return a function that times one TRL step, without the set-up that `train` does before it."""
    times: list[float] = []

    class Clock(TrainerCallback):  # type: ignore[misc]
        def on_step_begin(self, *_: Any, **__: Any) -> None:
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            times.append(time.perf_counter())

        on_step_end = on_step_begin

    trainer.add_callback(Clock())

    def step() -> OwnSeconds:
        trainer.train()
        return OwnSeconds(times[-1] - times[-2])

    return step


def gpu_peers() -> dict[str, Settings]:
    """Padding-free rows need FlashAttention to be fast. Without that package, transformers uses a square mask."""
    attention = {"attention": "flash_attention_2"} if find_spec("flash_attn") else {}
    padding_free = {"padding_free": True, "batch_size": 4, **attention}
    liger = {"use_liger_kernel": True}
    return {
        "TRL, defaults": {},
        "TRL, Liger": liger,
        "TRL, padding-free": padding_free,
        "TRL, padding-free and Liger": padding_free | liger,
    }


def race_one_at_a_time(
    source: ModelSource, examples: list[Example], recipe: TrainingSettings, folder: Path, rounds: int
) -> Settings:
    """Build each contender in a new process, since Liger patches the model's classes for good."""
    timings, not_run = {}, {}
    for name, settings in ({"ours": {}, "ours, packed": {"packing": True}} | gpu_peers()).items():
        if settings.get("use_liger_kernel") and not find_spec("liger_kernel"):
            not_run[name] = "liger-kernel is not installed"
            continue
        try:
            timings[name] = in_fresh_process(_time_alone, name, settings, source, examples, recipe, folder, rounds)
        except Exception as error:
            if name == "ours":
                raise
            not_run[name] = f"{type(error).__name__}: {error!s:.200}"
        print(name, timings.get(name) or not_run[name], file=sys.stderr)
    return {
        "ratios": {
            name: round(t["median"] / timings["ours"]["median"], 2) for name, t in timings.items() if name != "ours"
        },
        "peak_gb": {name: timing.pop("peak_gb") for name, timing in timings.items()},
        "seconds": timings,
        "not_run": not_run,
    }


def _time_alone(
    name: str,
    settings: Settings,
    source: ModelSource,
    examples: list[Example],
    recipe: TrainingSettings,
    folder: Path,
    rounds: int,
) -> Settings:
    with redirect_stdout(sys.stderr):
        step: Callable[[], object] = (
            our_step(source, examples, replace(recipe, **settings))
            if name.startswith("ours")
            else trl_step(trl_trainer(source, examples, recipe, folder, settings))
        )
        step()  # The first step compiles kernels and builds their plans.
        seconds = [seconds_of(step) for _ in range(rounds)]
    spread = {"median": median(seconds), "least": min(seconds), "most": max(seconds)}
    return {name: round(value, 3) for name, value in spread.items()} | {"peak_gb": peak_gigabytes()}


def share_of_peak(shape_name: str, examples: list[Example], seconds: float) -> Settings:
    """Divide the step's essential FLOPs per second by the GPU's rate on a large bfloat16 matrix product."""
    shape, size = SHAPES[shape_name], 8192
    weights = shape.layers * shape.width * (2.5 * shape.width + 3 * shape.mlp_width)
    needed = sum(4 * weights * e.tokens + 6 * shape.layers * shape.width * e.tokens**2 for e in examples)
    matrix = torch.randn(size, size, dtype=torch.bfloat16, device="cuda")
    for _ in range(2):  # The first round warms up the GPU.
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(100):
            torch.mm(matrix, matrix)
        torch.cuda.synchronize()
    peak = 100 * 2 * size**3 / (time.perf_counter() - started)
    found = {"bf16_peak_tflops": round(peak / 1e12), "share_of_peak": round(needed / seconds / peak, 3)}
    return {"gpu": torch.cuda.get_device_name(), **found}


def measure(options: argparse.Namespace, folder: Path) -> Settings:
    if options.shape:
        source = save_random_model(SHAPES[options.shape], folder / "model")
        examples = random_examples(SHAPES[options.shape], steps=1)
    else:
        source, examples = real_examples(options.examples, options.window)
    recipe = replace(
        TrainingSettings(**Training().model_dump()), loss_mean="tokens", bnb_4bit_compute_dtype=options.dtype
    )
    same = require_same_gradient(source, sorted(examples, key=lambda e: e.tokens)[:2], recipe, folder)
    release_memory()

    if options.shape:
        results = race_one_at_a_time(source, examples, recipe, folder, options.rounds)
    else:
        peers: dict[str, Settings] = {"TRL, defaults": {}, "TRL, no checkpointing": {"gradient_checkpointing": False}}
        contenders: dict[str, Callable[[], object]] = {"ours": our_step(source, examples, recipe)}
        contenders |= {name: trl_step(trl_trainer(source, examples, recipe, folder, s)) for name, s in peers.items()}
        if options.device == "cpu":
            contenders["ours, with peft's LoRA pass"] = our_step(source, examples, recipe, pefts_lora=True)
        results = race(contenders, options.rounds)
    tokens = sum(example.tokens for example in examples)
    medians = {name: timing["median"] for name, timing in results["seconds"].items()}
    return {
        **results,
        "ratio": min(ratio for name, ratio in results["ratios"].items() if name.startswith("TRL")),
        "tokens_per_second": {name: round(tokens / seconds) for name, seconds in medians.items()},
        "dtype": dtype_name(pick_training_dtype(options.dtype)),
        "lengths": sorted(example.tokens for example in examples),
        **same,
        **(
            share_of_peak(options.shape, examples, medians["ours"])
            if options.device == "cuda" and options.shape
            else {}
        ),
    }


def _gradient(model: Any) -> torch.Tensor:
    return torch.cat([p.grad.float().flatten().cpu() for p in model.parameters() if p.requires_grad])


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--dtype", choices=("auto", "bfloat16", "float32"), default="auto")
    parser.add_argument("--shape", choices=SHAPES, help="random weights of this shape, instead of SmolLM2-135M")
    parser.add_argument("--examples", type=int, default=4, help="real meetings in the step")
    parser.add_argument("--window", type=int, default=1024)
    options = parser.parse_args()
    options.shape = options.shape or ("mistral-7b" if options.device == "cuda" else None)
    if options.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if pick_device().type != options.device:
        parser.error(f"torch does not see the device {options.device}")
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):  # TRL prints its log.
        results = measure(options, Path(folder))
    show(results, options)


if __name__ == "__main__":
    main()
