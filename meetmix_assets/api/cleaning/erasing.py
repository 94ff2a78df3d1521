"""Erasing removed meetings from a study's folder. The cached answers about the other meetings are kept."""

from collections.abc import Iterator
from pathlib import Path

from meetmix_assets.api.cleaning.stock import Stock, meetings_in
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.llm.answer_file import AnswerFile
from meetmix_assets.store.tables import TABLES

_TEXTS_BEHIND_ANSWERS = (("corpora", "meetings"), ("corpora", "reference_minutes"), ("predictions", "predictions"))


def folders_to_erase(stock: Stock) -> Iterator[Path]:
    """Yield the folders that may quote a removed meeting. Trainings are not among them: `what_stays` names those."""
    folder, outputs = stock.workspace.folder, stock.workspace.outputs
    yield from folder.dagster.glob("*/")
    yield from folder.locks.glob("lease.*/")
    yield from filter(Path.exists, (folder.slurm, folder.rehearsal))
    yield from (damaged for damaged in folder.damaged.glob("*/") if not damaged.name.startswith("adapters."))
    # The corpora are stored first, and must go last.
    for partition in sorted(stock.stored, key=lambda partition: partition.asset == "corpora"):
        step = STEPS[partition.asset]
        if step.training:
            continue
        yield from outputs.scratch_folders(partition)
        for output in stock.stored[partition]:
            is_of_whole_study = not step.is_partitioned and not stock.is_current(output)
            if is_of_whole_study or stock.quotes_a_removed_meeting(output):
                yield output.folder
        yield from outputs.broken_folders(partition)


def erase_from_caches(stock: Stock) -> None:
    """Keep only what is known to come from the meetings and adapters that stay."""
    folder, known = stock.workspace.folder, _digests_of_what_stays(stock)
    files = list(map(AnswerFile, folder.answers.glob("*.sqlite")))
    for file in files:  # Facts are made from minutes, which may be in another model's cache and nowhere else.
        known |= {digest(cached.answer.text) for cached in file.read().values() if known.issuperset(cached.sources)}
    for file in files:
        file.keep_only({key: cached for key, cached in file.read().items() if known.issuperset(cached.sources)})
    names = set(map(short, known))
    leftovers = [file for file in folder.answers.glob("*") if file.suffix != ".sqlite"]
    for leftover in (*leftovers, *(file for file in folder.embeddings.glob("*/*") if file.stem not in names)):
        leftover.unlink()


def _digests_of_what_stays(stock: Stock) -> set[str]:
    known = {adapter.manifest.digests["weights"] for adapter in stock.kept("adapters")}
    for asset, table in _TEXTS_BEHIND_ANSWERS:
        for output in stock.kept(asset):
            is_whole = asset == "corpora" or stock.is_current(output)
            gone = set() if is_whole else stock.gone_among(meetings_in(output, table))
            for domain, name, *texts in output.read(table, "domain", "meeting_id", *TABLES[table].quotes).iter_rows():
                if (domain, name) not in gone:
                    known.update(map(digest, texts))
    return known
