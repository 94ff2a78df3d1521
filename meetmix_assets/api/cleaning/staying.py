"""What `clean` leaves although it may hold a removed meeting's text, because it cannot be made again."""

from collections.abc import Iterator

from meetmix_assets.api.cleaning.stock import Stock, meetings_in
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.training.same_adapters import ADAPTER_ASSETS
from meetmix_assets.assets.training.trained_on import meetings_behind
from meetmix_assets.assets.validation.samples import stored_samples
from meetmix_assets.core.errors import some_of
from meetmix_assets.store.outputs import version_name


def what_stays(stock: Stock) -> Iterator[str]:
    """Yield a sentence for each such thing, which says how to remove it."""
    yield from _corpora(stock)
    yield from _adapters(stock)
    yield from _samples(stock)
    if stock.holds_removed_meetings:
        yield from _unfinished_trainings(stock)
        folder = stock.workspace.folder
        for adapter in sorted(folder.damaged.glob("adapters.*/")):
            yield f"{adapter} is a damaged adapter, which may have been trained on them. Delete it."
        if (report := folder.root / "report").is_dir() and not report.is_symlink():
            yield f"{report} is a copy of an earlier report. Delete it."


def _corpora(stock: Stock) -> Iterator[str]:
    for partition in (partition for partition in stock.stored if partition.asset == "corpora"):
        kept = [corpus for corpus in stock.stored[partition] if corpus in stock.kept("corpora")]
        state = stock.states[0].get(partition)
        if not kept:
            continue
        if state is None:
            if not any(partition in states for states in stock.states):
                yield f"The study no longer has the corpus {partition.key}. `meetmix clean --unplanned` erases it."
        elif state.status != "current" or state.output is None:
            yield f"{partition} is {state.status}, so a meeting that has left it is still stored. Run, and clean again."
        elif {m for corpus in kept for m in meetings_in(corpus, "meetings")} - meetings_in(state.output, "meetings"):
            others = ", ".join(study.origin for study in stock.studies[1:])
            yield f"Meetings that have left {partition} are kept for {others}. Remove them there, run, and clean."


def _adapters(stock: Stock) -> Iterator[str]:
    for adapter in (adapter for adapter in stock.kept(*ADAPTER_ASSETS) if not stock.is_current(adapter)):
        if gone := stock.gone_among(meetings_behind(stock.workspace.outputs, adapter)):
            yield (
                f"The adapter {adapter.folder.parent.name} was trained on {_named(gone)}. Train it again with "
                f"`meetmix run --rebuild` and clean again, or delete {adapter.folder}."
            )


def _samples(stock: Stock) -> Iterator[str]:
    folder = stock.workspace.folder.annotations
    for name, sample in stored_samples(stock.workspace).items():
        if gone := stock.gone_among({(item.domain, item.meeting_id) for item in sample.items}):
            yield (
                f"The annotators' sample {name} and its labels quote {_named(gone)}. Delete {folder / name} and its "
                f"sheets in {folder / 'imported'}, then run `meetmix clean --unplanned`."
            )


def _unfinished_trainings(stock: Stock) -> Iterator[str]:
    for partition in (partition for partition in stock.stored if STEPS[partition.asset].training):
        states = [states[partition] for states in stock.states if partition in states]
        if states and all(state.status == "current" for state in states):
            continue
        wanted = {version_name(state.fingerprint) for state in states if state.fingerprint}
        for scratch in stock.workspace.outputs.scratch_folders(partition):
            if scratch.name not in wanted:
                yield f"{scratch} is an unfinished training, which may have read them. Delete it."


def _named(meetings: set[tuple[str, str]]) -> str:
    return some_of(sorted(map("/".join, meetings)), 3)
