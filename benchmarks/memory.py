"""The forecast of training's peak memory, beside the measured peak of a process that trains two steps on a CPU.

python -m benchmarks.memory
"""

import random

from benchmarks.measuring import in_fresh_process, options_parser, peak_gigabytes, show
from meetmix_assets.engine.forecast.memory import training_memory
from meetmix_assets.engine.forecast.model_shapes import shape_of
from meetmix_assets.study.training import Training

MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct")
TRAINING = Training(bnb_4bit_compute_dtype="float32")
_REPLY_SHARE = 8


def measured_peak(model_name: str, tokens: int) -> float:
    from meetmix_assets.llm.hub import ModelSource
    from meetmix_assets.training import qlora
    from meetmix_assets.training.checkpoint import adapter_weights
    from meetmix_assets.training.loss import accumulate_gradients
    from meetmix_assets.training.recipe import Example, TrainingSettings

    recipe, ids = TrainingSettings(**TRAINING.model_dump()), random.Random(0).choices(range(100, 40_000), k=tokens)
    reply = tokens // _REPLY_SHARE
    model = qlora.build_model(ModelSource(model_name), recipe, seed=0).train()
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = qlora.build_optimiser(parameters, recipe)
    schedule = qlora.build_schedule(optimiser, recipe, steps=2)
    _best_weights = adapter_weights(model)
    for _ in range(2):
        accumulate_gradients(model, [Example("", ids[:-reply], ids[-reply:])], recipe)
        qlora.apply_gradients(parameters, optimiser, schedule, recipe)
    return peak_gigabytes()


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--tokens", type=int, nargs="+", default=[512, 1280, 2048])
    options, results = parser.parse_args(), {}
    for model in MODELS:
        for tokens in options.tokens:
            forecast = training_memory(shape_of(model), TRAINING, tokens, tokens // _REPLY_SHARE, None).peak_gb
            measured = in_fresh_process(measured_peak, model, tokens)
            results[f"{model}, {tokens} tokens"] = {
                "forecast_gb": round(forecast, 2),
                "measured_gb": measured,
                "ratio": round(forecast / measured, 2),
            }
    show(results, options)


if __name__ == "__main__":
    main()
