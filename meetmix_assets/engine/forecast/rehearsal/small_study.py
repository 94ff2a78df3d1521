"""Derives the small studies that a rehearsal builds: the study's own settings, on a few of its meetings."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from meetmix_assets.assets.data.corpora import used_meetings_as_read
from meetmix_assets.assets.data.redaction import external_minutes
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.splits import pruned_domains, taught_domains
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.core.progress import log
from meetmix_assets.engine.forecast.rehearsal.measurement import MEASUREMENTS
from meetmix_assets.engine.plan import Planner
from meetmix_assets.meetings.corpora.meeting import SPLITS
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import systems_of
from meetmix_assets.study.privacy import Privacy
from meetmix_assets.study.settings import Corpus, External, Grid, SampleSettings
from meetmix_assets.study.training import Training

_COLUMNS = ("domain", "id", "split", "transcript", "summary", "language")
_SPOKEN, _WRITTEN = pl.col("transcript").str.len_chars(), pl.col("summary").str.len_chars()
_CHARACTERS_PER_TOKEN = 4
# About a minute of training: of a 135M model on two cores, and of a 7B model at the paper's window on a GPU.
_TIMED_TOKENS_ON_A_CPU, _TIMED_MEETINGS_ON_A_GPU = 6000, 32
# A few steps must change the model enough for vLLM's check that an adapter is applied.
_LEAST_LEARNING_RATE = 1e-3


class SmallStudies:
    """Lengths are in characters, as tokenising a corpus takes minutes.

    A model may be behind an API, so a meeting keeps its domain, and is a test meeting only if it is one in the study.
    """

    def __init__(self, workspace: Workspace, partitions: Sequence[Partition]) -> None:
        self._workspace, self._study = workspace, workspace.study
        self._window = self._study.tokens.window * _CHARACTERS_PER_TOKEN
        self._samples = pl.concat(map(pl.read_ndjson, sorted((BUNDLED / "data/sample").glob("*.jsonl"))))
        rows = [(domain, *row) for domain in self._study.domains for row in self._read(domain)]
        meetings = pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")
        self._test = self._judged(meetings.filter(split="test"), partitions)
        leaves_room = self._window / 2 > _WRITTEN
        train = meetings.filter(pl.col("split") != "test", leaves_room).with_columns(split=pl.lit("train"))
        self._unlabelled = train.filter(summary="").with_columns(id=pl.col("id") + " without minutes")
        self._train = train.with_columns(pl.col("summary").replace("", self._samples["summary"][0]))

    def hardest(self) -> Workspace:
        """The longest meetings, and those with the longest minutes, whose logits take the most memory."""
        study, train, test = self._study, self._train, self._test
        batch = max(study.training_of(model).per_device_train_batch_size for model in study.models)
        return self._derive(
            "hardest",
            train.top_k(batch, by=_SPOKEN + _WRITTEN),
            train.top_k(1, by=_WRITTEN),
            train.filter(pl.col("domain").is_in(pruned_domains(study))).top_k(1, by=_SPOKEN),
            *(self._unlabelled.filter(domain=domain).top_k(1, by=_SPOKEN) for domain in taught_domains(study)),
            *(in_a_language.top_k(1, by=_SPOKEN) for in_a_language in test.partition_by("language")),
            test.top_k(1, by=_WRITTEN),
        )

    def typical(self, on_gpu: bool) -> Workspace:
        """Meetings to time. On a GPU they fill a batch with the longest prompt in it, which takes the most memory."""
        generation = self._study.generation
        trained, tested = max(3, _TIMED_TOKENS_ON_A_CPU // self._study.tokens.window), 4
        if on_gpu:
            trained, tested = _TIMED_MEETINGS_ON_A_GPU, max(_TIMED_MEETINGS_ON_A_GPU, generation.batch_size)
        test = self._spread(self._test, tested)
        # A model that is hardly trained may write on and on.
        usual = max(len(minutes) for minutes in [*test["summary"], *self._samples["summary"]]) // _CHARACTERS_PER_TOKEN
        brief = {"max_new_tokens": min(generation.max_new_tokens, usual, 256 if on_gpu else 32)}
        chosen = self._spread(self._train, trained), test, self._test.top_k(int(on_gpu), by=_SPOKEN)
        return self._derive("typical", *chosen, generation=generation.model_copy(update=brief))

    def _spread(self, meetings: pl.DataFrame, count: int) -> pl.DataFrame:
        """Choose meetings evenly by their tokens and not by their number, as the time goes where the tokens are."""
        ordered = meetings.sort(_SPOKEN)
        ends = ordered.select(_SPOKEN.clip(upper_bound=self._window).cast(pl.Int64).cum_sum()).to_series()
        places = [ends.search_sorted(ends[-1] * (2 * n + 1) // (2 * count)) for n in range(count) if len(ends)]
        return ordered.filter(pl.int_range(pl.len()).is_in(places))

    def _read(self, domain: str) -> Iterator[Sequence[str]]:
        job = Planner(self._workspace, "ask").job(Partition("corpora", domain))
        if stored := job.inputs.current(Partition("corpora", domain)):
            columns = ("meeting_id", "split", "transcript", "summary", "minutes_language")
            yield from stored.read("meetings").filter("used")[columns].rows()
        elif source_of(self._workspace, domain).is_at_hand:
            log.info(f"reading {domain}")
            meetings = used_meetings_as_read(job)
            yield from ((m.id, m.split, m.transcript, m.summary, m.minutes_language) for m in meetings)
        else:
            log.info(f"{domain} is not downloaded, so model-written meetings that fill the window stand in for it")
            study, speech, minutes = self._study, *("\n".join(self._samples[name]) for name in ("source", "summary"))
            longest = 6 * max(study.tokens.window, *map(study.generation_window, study.models))
            speech *= longest // len(speech) + 2
            wordiest = min(study.generation.max_new_tokens * _CHARACTERS_PER_TOKEN, self._window // 4)
            for split in ("test",) if study.corpora[domain].test_only else ("train", "test"):
                for n in range(1, 13):  # Each starts elsewhere, so that vLLM's prefix cache cannot flatter the timing.
                    yield f"{split} {n}", split, speech[50 * n :][: longest // n], minutes[: wordiest // n], ENGLISH

    def _judged(self, test: pl.DataFrame, partitions: Sequence[Partition]) -> pl.DataFrame:
        """Minutes made elsewhere may lack some meetings, whose transcripts the judge or a rubric then never gets."""
        systems = self._workspace.judged_systems or list(self._workspace.systems if self._study.metrics.rubrics else ())
        judged = {partition.key for partition in partitions}.intersection(systems)
        externals, covered = [self._workspace.systems[key].external for key in judged], set[tuple[str, str]]()
        if not externals or not all(externals):
            return test
        for name in externals:
            with suppress(MeetMixError):
                covered |= external_minutes(self._workspace, str(name), test["domain", "id"].rows()).texts.keys()
        return test.filter([meeting in covered for meeting in test["domain", "id"].rows()])

    def _derive(self, name: str, *chosen: pl.DataFrame, **settings: Any) -> Workspace:
        """Each model gets a zero-shot system and, if the study trains it, an adapter that sees each meeting once."""
        workspace, study, corpora = self._workspace, self._study, {}
        folder = StudyFolder(workspace.folder.rehearsal / name)  # A cluster's nodes can reach it here.
        folder.create()
        (folder.root / MEASUREMENTS).mkdir()
        if workspace.folder.pins.exists():
            shutil.copy(workspace.folder.pins, folder.pins)
        for number, (domain, corpus) in enumerate(study.corpora.items()):
            rows = pl.concat(chosen).filter(domain=domain).unique("id").drop("domain", "language")
            # One short model-written meeting in each split, so that none is empty.
            samples = self._samples.sample(len(SPLITS), seed=number).select(transcript="source", summary="summary")
            samples = samples.with_columns(split=pl.Series(SPLITS)).with_columns(id="stand-in for " + pl.col("split"))
            file = folder.root / f"{domain}.jsonl"
            pl.concat([rows, samples[-1:] if corpus.test_only else samples], how="diagonal").write_ndjson(file)
            corpora[domain] = Corpus(keep_unlabelled=True).model_copy(
                update={"path": file, **corpus.model_dump(include={"test_only", "prune", "language", "minutes_from"})}
            )
        systems = [system for system in workspace.systems.values() if not (system.external or system.frozen)]
        trained = {s.model for s in systems if s.mixture} | {series.model for series in workspace.pilot_series.values()}
        schemes = {"zero-shot": {system.model for system in systems}, "example": trained}
        settings |= {
            "corpora": corpora,
            "privacy": Privacy(),  # These meetings are redacted already.
            "external": {name: self._redacted(name, folder) for name in study.external},
            "sample": SampleSettings(),
            "baseline": None,
            "service": None,
            "pruning": study.pruning,  # Stating it keeps the pruner in a study that trains on nothing pruned.
            "grid": [Grid(models=sorted(m), schemes=[s], conditions=["unpruned"]) for s, m in schemes.items() if m],
            "training": _briefly(study.training),
            "models": {
                key: model.model_copy(update={"training": _briefly(model.training)}) if model.training else model
                for key, model in study.models.items()
            },
        }
        small, judged = study.model_copy(update=settings), [workspace.systems[key] for key in workspace.judged_systems]
        like_judged = {(system.model, system.external) for system in judged}
        keys = [key for key, system in systems_of(small).items() if (system.model, system.external) in like_judged]
        judge = study.judge.model_copy(update={"systems": keys, "max_meetings": None, "even_if_unreliable": True})
        return replace(workspace, study=small.model_copy(update={"judge": judge}), folder=folder)

    def _redacted(self, name: str, folder: StudyFolder) -> External:
        stated, texts = self._study.external[name], {}
        if not self._study.privacy.redact:
            return stated
        with suppress(MeetMixError):
            texts = external_minutes(self._workspace, name, self._test["domain", "id"].rows()).texts
        file = folder.root / f"external.{name}.jsonl"
        rows = [(*meeting, text) for meeting, text in texts.items()]
        pl.DataFrame(rows, ["domain", "meeting_id", "text"], orient="row").write_ndjson(file)
        return stated.model_copy(update={"path": file, "columns": {}, "encoding": None})


def _briefly(training: Training) -> Training:
    rate = max(training.learning_rate, _LEAST_LEARNING_RATE)
    return training.model_copy(update={"num_train_epochs": 1, "learning_rate": rate, "lr_scheduler_type": "constant"})
