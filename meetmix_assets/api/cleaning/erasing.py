"""Erasing removed and edited text from a study's folder. The cached answers about the other meetings are kept."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from meetmix_assets.api.cleaning.stock import SOURCE_TEXTS, Stock, vendor_file
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.llm.answer_file import AnswerFile, CachedAnswer
from meetmix_assets.meetings.pruning.llm_pruner import without_remarks


def folders_to_erase(stock: Stock) -> Iterator[Path]:
    """Yield the folders that may quote erased text. Trainings are not among them: `what_stays` names those."""
    folder, outputs = stock.workspace.folder, stock.workspace.outputs
    yield from folder.dagster.glob("*/")
    yield from folder.locks.glob("lease.*/")
    derived = (folder.slurm, folder.rehearsal, folder.lengths, folder.initial_dev_losses)  # An id may be a name.
    yield from filter(Path.exists, derived)
    yield from (damaged for damaged in folder.damaged.glob("*/") if not damaged.name.startswith("adapters."))
    # What was read from the user's files shows what has left them, so it must go last.
    for partition in sorted(stock.stored, key=lambda p: (p.asset == "corpora", p in stock.vendor_partitions)):
        step = STEPS[partition.asset]
        if step.training:
            continue
        yield from outputs.scratch_folders(partition)
        for output in stock.stored[partition]:
            is_of_whole_study = not step.is_partitioned and not stock.is_current(output)
            if is_of_whole_study or stock.quotes_erased_text(output) or stock.may_hold_real_ids(output):
                yield output.folder
        yield from outputs.broken_folders(partition)


def erase_from_caches(stock: Stock) -> None:
    """Keep only what is known to come from the meetings and adapters that stay."""
    folder, known = stock.workspace.folder, _digests_of_what_stays(stock)
    files = list(map(AnswerFile, folder.answers.glob("*.sqlite")))
    for file in files:  # Facts are made from minutes, which may be in another model's cache and nowhere else.
        known |= {digest(cached.answer.text) for cached in file.read().values() if known.issuperset(cached.sources)}
    for file in files:
        file.keep_only({key: _bare(cached) for key, cached in file.read().items() if known.issuperset(cached.sources)})
    names = set(map(short, known))
    leftovers = [file for file in folder.answers.glob("*") if file.suffix != ".sqlite"]
    for leftover in (*leftovers, *(file for file in folder.embeddings.glob("*/*") if file.stem not in names)):
        leftover.unlink()


def vendor_files_only_in_caches(stock: Stock) -> list[str]:
    """Return each vendor's file whose stored minutes are erased, now or earlier, while their cached facts are kept.

    Until those minutes are stored again, only a change to that file shows that the facts must go too.
    """
    erased = (o for p in stock.vendor_partitions for o in stock.stored[p] if stock.quotes_erased_text(o))
    files = {*stock.earlier.vendor_files, *(vendor_file(output.manifest.fingerprint) for output in erased)}
    return sorted(file for file, state in stock.vendor_files.items() if file in files and state.status != "current")


def _bare(cached: CachedAnswer) -> CachedAnswer:
    """An answer without sources cannot be traced to its meeting, so it may keep only numbers and verdicts."""
    if cached.sources:
        return cached
    return replace(cached, answer=replace(cached.answer, text=without_remarks(cached.answer.text)))


def _digests_of_what_stays(stock: Stock) -> set[str]:
    adapters = (adapter for adapter in stock.kept("adapters") if adapter.folder not in stock.learnt_and_gone)
    known = {adapter.manifest.digests["weights"] for adapter in adapters}
    for corpus in stock.kept("corpora"):
        for table, column in SOURCE_TEXTS:
            known.update(map(digest, corpus.read(table, column)[column]))
    for output in stock.kept("predictions"):
        file = vendor_file(output.manifest.fingerprint)
        if file and file not in stock.vendor_files and stock.quotes_erased_text(output):
            continue  # Its file has changed, and nothing will be left to show how.
        for system, domain, name, text in output.read("predictions", "system", "domain", "meeting_id", "text").rows():
            if stock.is_current(output) or not stock.may_be_erased_text(system, (domain, name)):
                known.add(digest(text))
    return known
