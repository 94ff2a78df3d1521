"""Each system's cost and time for a thousand meetings, from what writing its test minutes took."""

from collections.abc import Iterator

from meetmix_assets.assets.step import Job
from meetmix_assets.decision.costs import MEETINGS, Cost
from meetmix_assets.store.migrations import Release
from meetmix_assets.store.outputs import Output, Partition
from meetmix_assets.study import Study, System

_DEVICES = {"cpu": "a CPU, and not a GPU", "gpu": "a GPU"}


def costs_of(job: Job) -> dict[str, Cost]:
    found = {key: job.inputs.current(Partition("predictions", key)) for key in job.workspace.systems}
    written = {job.workspace.systems[key]: output for key, output in found.items() if output}
    return {system.key: cost for system in written if (cost := _cost(job.study, system, written))}


def _cost(study: Study, system: System, written: dict[System, Output]) -> Cost | None:
    if system.external:
        price = study.external[system.external].price_per_meeting
        return None if price is None else Cost(MEETINGS * price, None, "the stated price")
    output, model = written[system], study.models[system.model]
    if not output.file_of("model_usage").exists():
        return None
    usage, times = output.read("model_usage"), MEETINGS / output.manifest.metadata["meetings"]
    seconds, timing = next(_timings(study, system, written), (None, "its answers were cached, so it was not timed"))
    hours = None if seconds is None else times * seconds / 3600
    if model.engine == "openai":
        if model.prices is None:
            return Cost(None, hours, f"{timing}; set price_in and price_out")
        if model.counts_thinking_apart and output.manifest.release < Release.THINKING_COUNTED:
            return Cost(None, hours, f"{timing}; an earlier release did not count its thinking, so set a new revision")
        tokens = zip(model.prices, (usage["prompt_tokens"].sum(), usage["answer_tokens"].sum()), strict=True)
        prices = "the stated prices" if model.price_in is not None else "an assumed list price in US dollars"
        return Cost(
            times * sum(price * float(count) for price, count in tokens) / 1e6, hours, f"tokens at {prices}; {timing}"
        )
    if study.prices.gpu_hour is None:
        return Cost(None, hours, f"{timing}; set prices.gpu_hour")
    return Cost(None if hours is None else hours * max(1, model.gpus) * study.prices.gpu_hour, hours, timing)


def _timings(study: Study, system: System, written: dict[System, Output]) -> Iterator[tuple[float, str]]:
    """Yield seconds for all the test meetings and their source: its own calls first, then those of the same base."""

    def weights(other: System) -> tuple[str, str] | None:
        return None if other.external else (study.models[other.model].id, study.models[other.model].engine)

    for other in sorted((s for s in written if weights(s) == weights(system)), key=lambda s: s != system):
        output = written[other]
        if not output.file_of("model_usage").exists():
            continue
        calls, cached = output.read("model_usage", "calls", "cached_calls").sum().row(0)
        if 2 * cached >= calls:  # The time of a few calls is mostly that of loading the model.
            continue
        device = _DEVICES.get(output.manifest.metadata.get("device", ""), "this study's machine")
        is_served = study.models[other.model].engine == "openai"
        where = f"{study.models[other.model].concurrency} calls at once" if is_served else device
        source = "timed" if other == system else f"assumed to be as fast as {other.key}, timed"
        share = written[system].manifest.metadata["meetings"] / output.manifest.metadata["meetings"]
        yield (
            share * output.manifest.seconds * calls / (calls - cached),
            f"{source} {'with' if is_served else 'on'} {where}",
        )
