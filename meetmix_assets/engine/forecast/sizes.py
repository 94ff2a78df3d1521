"""The sizes of a study's meetings and mixtures, read from built outputs or else estimated. Nothing is built."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, cached_property

import polars as pl

from meetmix_assets.assets.data.corpora import rows_to_count
from meetmix_assets.assets.data.redaction import unredacted_reading
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.lengths import Lengths, prompt_tokens
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.splits import pruned_domains
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.training.mixtures import domain_rows, draw, searched_quotas
from meetmix_assets.assets.workloads import Workload
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.progress import log
from meetmix_assets.engine.forecast.corpus_sizes import (
    CHARACTERS_PER_TOKEN,
    PROMPT_TOKENS,
    estimated_tokens,
    typical_lengths,
)
from meetmix_assets.engine.plan import Planner
from meetmix_assets.meetings.corpora.meeting import SPLITS
from meetmix_assets.store.outputs import Output, Partition
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study.searches import search_for
from meetmix_assets.study.settings import Study

_COLUMNS = ("meeting_id", "split", "tokens", "summary_tokens", "group_id")


def asking_job(workspace: Workspace, domain: str | None = None) -> Job:
    """Return a `corpora` job that may look up a model's revision on the hub, but does not record it."""
    return Planner(workspace, "ask").job(Partition("corpora", domain or workspace.study.domains[0]))


@dataclass(frozen=True)
class MixtureSize:
    domains: pl.DataFrame
    """Rows of `mixture_domains`."""
    is_built: bool
    awaits_pruning: bool
    awaits_choice_of: str | None = None
    """`search` or `function`, if the balanced mixture stands in for one that has yet to be chosen."""


def _with_minutes_assumed(meetings: pl.DataFrame, study: Study) -> pl.DataFrame:
    """Take the minutes that a meeting lacks to be as long as the others', or else a third of their limit."""
    length = pl.col("summary_tokens")
    usual = length.filter(length > 0).median().fill_null(min(study.generation.max_new_tokens, study.tokens.window) / 3)
    return meetings.with_columns(
        unlabelled=length == 0, summary_tokens=length.replace(0, None).fill_null(usual.cast(int))
    )


class Sizes:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self._planner = workspace, Planner(workspace)
        self._used = cache(self._used_meetings)
        self.examples, self.mixture = cache(self._examples), cache(self._mixture)
        self.workload = cache(self._workload)

    def current(self, partition: Partition) -> Output | None:
        """An output that will be copied from a parent study costs no more than one that is current."""
        return self._planner.current(partition) or self._planner.state(partition).inherited

    def meetings(self, domain: str, *splits: str, condition: str = "unpruned") -> pl.DataFrame:
        """Return the token counts of the meetings that the study uses. They are unpruned until pruning has run."""
        meetings = self._used(domain).filter(pl.col("split").is_in(splits))
        if domain in pruned_domains(self.workspace.study, condition) and (pruned := self._pruned(domain)):
            return meetings.update(pruned.read("pruned_transcripts", "meeting_id", "tokens"), on="meeting_id")
        return meetings

    def mixture_domains(self, key: str) -> pl.DataFrame:
        return self.mixture(key).domains

    def _workload(self, partition: Partition) -> Workload:
        """Return the workload of a partition that trains or calls a model under [models]."""
        declared = STEPS[partition.asset].workload
        if not isinstance(workload := declared and declared(self, partition.key), Workload):
            raise TypeError(f"{partition} needs a model under [models], so its step's workload must be a Workload.")
        return workload

    def _used_meetings(self, domain: str) -> pl.DataFrame:
        stored = self.current(Partition("corpora", domain))
        rows = stored.read("meetings", *_COLUMNS, "used") if stored else self._read_corpus(domain)
        return _with_minutes_assumed(rows.filter("used").select(_COLUMNS), self.workspace.study)

    def _examples(self, domain: str, split: str, condition: str) -> Lengths:
        """Estimate `lengths.measured_lengths` to within a few tokens, by adding token counts instead of tokenising."""
        window = self.workspace.study.tokens.window
        examples: Lengths = {}
        for name, _, tokens, summary_tokens, _, unlabelled in self.meetings(domain, split, condition=condition).rows():
            reply = summary_tokens + 1
            room = window - self._prompt_tokens - reply
            length = {"tokens": window - max(0, room - tokens), "summary_tokens": reply, "truncated": tokens > room}
            examples[name] = length | {"model_written": unlabelled} if room > 0 else None
        return examples

    def _mixture(self, key: str) -> MixtureSize:
        if stored := self.current(Partition("mixtures", key)):
            return MixtureSize(stored.read("mixture_domains"), True, False)
        study, mixture = self.workspace.study, self.workspace.mixtures[key]
        domains = study.training_domains_of(mixture.scheme)
        lengths = {domain: self.examples(domain, "train", mixture.condition) for domain in domains}
        search = search_for(study, mixture)
        shares = self.current(Partition("searched_shares", search.key)) if search else None
        own = study.schemes.get(mixture.scheme)
        awaited = own.kind if own and (own.function or (search and not shares)) else None
        if awaited:
            mixture = replace(mixture, scheme="balanced")
        searched = searched_quotas(shares) if shares else None
        _, quotas, drawn = draw(mixture, lengths, study.schemes.get(mixture.scheme), searched)
        rows = TABLES["mixture_domains"].frame(domain_rows(key, lengths, quotas, drawn))
        awaits_pruning = not all(self._pruned(d) for d in pruned_domains(study, mixture.condition) if d in domains)
        return MixtureSize(rows, False, awaits_pruning, awaited)

    def _pruned(self, domain: str) -> Output | None:
        return self.current(Partition("pruned_transcripts", domain))

    def _read_corpus(self, domain: str) -> pl.DataFrame:
        job = asking_job(self.workspace, domain)
        job.tokenizer()  # If the tokenizer is gated or unreachable, fail now and not after reading the corpus.
        log.info(f"Counting the tokens of {domain} for the forecast.")
        return TABLES["meetings"].frame(rows_to_count(job))

    @cached_property
    def _prompt_tokens(self) -> int:
        return prompt_tokens(asking_job(self.workspace))


class OfflineSizes(Sizes):
    """Sizes that need no tokenizer and no download. A corpus that is not built is estimated."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._estimated: dict[str, list[str]] = defaultdict(list)

    @property
    def assumptions(self) -> list[str]:
        return [f"The lengths of {', '.join(domains)} are {how}." for how, domains in self._estimated.items()]

    def _read_corpus(self, domain: str) -> pl.DataFrame:
        study, source = self.workspace.study, source_of(self.workspace, domain)
        if source.built_in:
            self._estimated["modelled on the paper's Tables 10 and 13, for the whole corpus"].append(domain)
            lengths = list(typical_lengths(domain))
        else:
            self._estimated[f"taken to be a token for every {CHARACTERS_PER_TOKEN} characters"].append(domain)
            lengths = [
                (m.split, estimated_tokens(m.transcript), max(map(estimated_tokens, m.references.values()), default=0))
                for m in unredacted_reading(self.workspace, domain).meetings
            ]
        rows = pl.DataFrame(lengths, ["split", "tokens", "summary_tokens"], orient="row")
        rows = rows.sample(fraction=1, shuffle=True, seed=0).with_row_index("meeting_id")
        if study.keeps_only_fitting(domain):
            rows = rows.filter(pl.col("tokens") + pl.col("summary_tokens") + self._prompt_tokens < study.tokens.window)
        caps = [study.corpora[domain].max_train_meetings, study.sample.max_dev_meetings, study.sample.max_test_meetings]
        caps = [0, 0, caps[2]] if source.test_only else caps
        if not study.corpora[domain].minutes_from:
            rows = rows.filter((pl.col("summary_tokens") > 0) | (pl.col("split") == "test"))
        splits = (rows.filter(split=split)[:cap] for split, cap in zip(SPLITS, caps, strict=True))
        return pl.concat(splits).with_columns(
            pl.col("meeting_id").cast(str), group_id=pl.lit(None, pl.String), used=True
        )

    @cached_property
    def _prompt_tokens(self) -> int:
        return PROMPT_TOKENS
