"""Which outputs of earlier releases are wrong, and which stay current although a step has changed.

`upgraded` adds these rules to the steps, whose own modules know only today's product.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from meetmix_assets.assets.data.corpora import corpora, read_corpus
from meetmix_assets.assets.data.pruned_transcripts import pruned_transcripts
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.evaluation.metric_scores import metric_scores
from meetmix_assets.assets.evaluation.text_metrics import minutes_in
from meetmix_assets.assets.judge.judging import judged_meetings
from meetmix_assets.assets.pins import Pins
from meetmix_assets.assets.search.full_runs import keys_of
from meetmix_assets.assets.search.mixture_laws import mixture_laws
from meetmix_assets.assets.search.pilot_mixtures import pilot_mixtures
from meetmix_assets.assets.search.pilots import pilots
from meetmix_assets.assets.search.searched_shares import searched_shares
from meetmix_assets.assets.splits import scored_transcripts
from meetmix_assets.assets.step import NOT_REPORTED, UNKNOWN, Job, Step
from meetmix_assets.assets.training.frozen import meetings_learnt_from
from meetmix_assets.assets.training.same_adapters import is_same_training
from meetmix_assets.assets.training.written_minutes import written_minutes
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.core.lines import Lines
from meetmix_assets.core.orthography import has_other_scripts
from meetmix_assets.core.turns import turns_in
from meetmix_assets.evaluation.rouge import rouge_scores
from meetmix_assets.evaluation.statements import statements_of
from meetmix_assets.evaluation.validation.probes import PROBED_KINDS
from meetmix_assets.llm.adapter import adapter_weights
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.hub import has_longrope
from meetmix_assets.llm.thinking import without_thinking
from meetmix_assets.llm.vllm_process import skipped_layers
from meetmix_assets.meetings.corpora.cells import holds_captions
from meetmix_assets.meetings.corpora.external import match_external_minutes
from meetmix_assets.meetings.corpora.transcripts import READER_VERSION
from meetmix_assets.meetings.pruning.guard import labels_with_content
from meetmix_assets.store.files import read_checked_json, write_checked_json
from meetmix_assets.store.migrations import RELEASE, SMALL_PILOTS, Release
from meetmix_assets.store.outputs import Fingerprint, Output, Partition, read_table
from meetmix_assets.study.metrics import ROUGE_METRICS
from meetmix_assets.study.searches import FULL_RUN_ASSETS, PilotSeries

_MEETING = ["domain", "meeting_id"]
_LONGEST_LABEL = _LONG_FACT = 200
_GEMMAS_THINKING = ("thought\n", "<|channel>")
"""How an answer of Gemma 4 starts in which the first release left the thinking."""
_DATA_STEPS = {step.asset: step for step in (corpora, written_minutes, pruned_transcripts)}
_SEARCH_STEPS = {step.asset: step for step in (pilot_mixtures, pilots, mixture_laws, searched_shares)}

StoredFacts = tuple[str, str, list[str]]
"""Some minutes, their language, and the facts that are stored for them."""


def upgraded(step: Step) -> Step:
    return replace(step, **_UPGRADES.get(step.asset, {}))


def _remembered(find: Callable[[Job, Output], str | None], job: Job, output: Output) -> str | None:
    """Look for a fault only once in each output, because looking is slow."""
    name = short(digest([RELEASE, job.key, output.contents_digest]))
    file = job.workspace.folder.cache / "faults" / f"{name}.json"
    if (known := read_checked_json(file)) is None:
        known = find(job, output) or ""
        with suppress(OSError):  # The disk may be read-only.
            write_checked_json(file, known)
    return str(known) or None


def _corpus_fingerprint(job: Job) -> Fingerprint:
    """The first release could store a cell's whole caption file as a transcript. Only such a table is read again."""
    is_read_again = not source_of(job.workspace, job.key).built_in and any(
        "transcript reader" in output.manifest.fingerprint
        or (output.manifest.release == Release.FIRST and _stores_captions(output.file_of("meetings")))
        for output in job.workspace.outputs.versions(Partition("corpora", job.key))
    )
    return corpora.fingerprint(job) | ({"transcript reader": READER_VERSION} if is_read_again else {})


@cache
def _stores_captions(meetings: Path) -> bool:
    return any(map(holds_captions, read_table(meetings, "transcript")["transcript"]))


def _wrong_corpus(job: Job, output: Output) -> str | None:
    if output.manifest.release >= Release.TURNS or source_of(job.workspace, job.key).built_in:
        return None
    return _remembered(_misread_corpus, job, output)


def _misread_corpus(job: Job, output: Output) -> str | None:
    try:
        meetings = read_corpus(job)[1]
    except MeetMixError:
        return "its files cannot be read as they were"
    has_languages = output.manifest.release >= Release.LANGUAGES_AND_LAYOUTS
    if not has_languages and any({each.language, each.minutes_language} != {ENGLISH} for each in meetings):
        return "an earlier release took all its meetings for English"
    if any(meeting.attributes for meeting in meetings):
        return "an earlier release did not keep its table's other columns"
    stored = output.read("meetings", "meeting_id", "transcript").rows()
    stored += output.read("reference_minutes", "meeting_id", "text").rows()
    read = {(meeting.id, text) for meeting in meetings for text in (meeting.transcript, *meeting.references.values())}
    return None if read == set(stored) else "its files are now read differently"


def _wrong_audit(_job: Job, output: Output) -> str | None:
    found = output.manifest.findings.get("rouge_sees_minutes")
    return "it lists minutes that ROUGE could not read, and now can" if found and not found.passed else None


def _is_same_pruning(stored: Output, wanted: Fingerprint) -> bool:
    """Version 1 gives a different result only where it deleted a line with a decision or a number before a colon."""
    if stored.manifest.fingerprint != wanted | {"step version": 1}:
        return False
    lines = stored.read("pruned_lines", "meeting_id", "text", "kept").filter(pl.col("text").str.contains(":"))
    by_meeting = (
        lines.group_by("meeting_id")
        .agg(pl.col("text").str.head(_LONGEST_LABEL), "kept")
        .filter(~pl.col("kept").list.all())
    )
    meetings = ((Lines(turns_in("\n".join(texts)), "\n"), kept) for _, texts, kept in by_meeting.iter_rows())
    return all(kept[position] for lines, kept in meetings for position in labels_with_content(lines))


def _wrong_predictions(job: Job, output: Output) -> str | None:
    release = output.manifest.release
    if job.system.external:
        return _remembered(_misread_external, job, output) if release < Release.TURNS else None
    if why := _wrong_frozen(job, output):
        return why
    if job.system.mixture and (why := _applied_in_part(job, job.study.training_of(job.system.model).target_modules)):
        return why
    if release >= Release.THINKING_COUNTED:
        return None
    minutes = output.read("predictions", "text", "engine")
    if any(text.startswith(_GEMMAS_THINKING) or without_thinking(text) != text.strip() for text in minutes["text"]):
        return "an earlier release left the model's thinking in these minutes"
    could_be_batched = release == Release.FIRST and len(minutes) > 1 and minutes["engine"][0] == "transformers"
    if could_be_batched and has_longrope(job.model(job.system.model)):
        return "an earlier release could write these minutes in batches, which changes a LongRoPE model's answers"
    return None


def _applied_in_part(job: Job, names: Iterable[str]) -> str | None:
    is_vllm = job.asset == "predictions" and job.study.models[job.system.model].engine == "vllm"
    return f"vLLM left out the LoRA on {skipped}" if is_vllm and (skipped := skipped_layers(names)) else None


def _wrong_frozen(job: Job, output: Output) -> str | None:
    if job.system.frozen and output.manifest.release < Release.FROZEN_AS_SERVED:
        with suppress(MeetMixError):  # The model or the meetings are not here. It is looked at once they are.
            return _remembered(_misscored_frozen, job, output)
    return None


def _misscored_frozen(job: Job, output: Output) -> str | None:
    if job.asset == "predictions":
        scored = output.read("predictions", *_MEETING)
    else:
        scored = output.read("meeting_scores", *_MEETING, "score").drop_nulls().drop("score")
    if set(scored.rows()) & set(meetings_learnt_from(job).meetings):
        return "an earlier release scored it on a meeting that it was trained on"
    source = job.model(job.system.model)
    if not source.tokenizer:
        return None
    if why := _applied_in_part(job, adapter_weights(Path(source.tokenizer.location))):
        return why
    from meetmix_assets.llm.models import adapters_end_tokens, end_tokens_in, published_decoding

    own_ends = adapters_end_tokens(source) - {ChatEncoder.load(source.base).end_of_turn}
    if job.asset == "predictions" and own_ends and own_ends - end_tokens_in(published_decoding(source)):
        return "an earlier release ignored the end tokens in its folder"
    chats = [job.prompt("summary").chat(transcript=text) for text in scored_transcripts(job).values()]

    def encoded(encoder: ChatEncoder) -> object:
        return list(map(encoder.encode_prompt, chats)), encoder.end_of_turn

    used = encoded(ChatEncoder.load(source.base))
    with suppress(MeetMixError):
        if encoded(ChatEncoder.load(source)) == used:
            return None
    return "an earlier release ignored the tokenizer or the chat template in its folder"


def _misread_external(job: Job, output: Output) -> str | None:
    stored = minutes_in(output)
    with suppress(MeetMixError):
        if match_external_minutes(job.study.external[str(job.system.external)], list(stored)).texts == stored:
            return None
    return "its files are now read differently"


def _wrong_rouge(job: Job, output: Output) -> str | None:
    if output.manifest.release >= Release.STRUCTURE_AND_SCRIPTS:
        return None
    if (check := output.manifest.findings.get("rouge_sees_words")) and not check.passed:
        return "an earlier release left minutes in another script out of the ROUGE means"
    # Scores can be current while an upstream is not, as after a change to the training meetings.
    upstream = metric_scores.upstream(job.workspace, job.key)
    inputs = [found for p in upstream if (found := job.inputs.current(p) or job.workspace.outputs.last_used(p))]
    return _remembered(partial(_changed_rouge, inputs), job, output) if len(inputs) == len(upstream) else None


def _changed_rouge(inputs: list[Output], _job: Job, output: Output) -> str | None:
    """Score again the meetings that are not wholly English, and compare with the stored values."""
    scores = output.read("meeting_scores", *_MEETING, "metric", "score").drop_nulls("score")
    stored = {(domain, name, metric): score for domain, name, metric, score in scores.rows()}
    *stored_corpora, predictions = inputs
    minutes = minutes_in(predictions)
    for corpus in stored_corpora:
        references = dict(corpus.read("reference_minutes").group_by("meeting_id").agg("text").rows())
        for domain, name, language in corpus.read("meetings").select(*_MEETING, "minutes_language").rows():
            if (domain, name, "rouge1") not in stored or (domain, name) not in minutes or name not in references:
                continue
            if language == ENGLISH and not any(map(has_other_scripts, [minutes[domain, name], *references[name]])):
                continue
            [now] = rouge_scores([minutes[domain, name]], [references[name]], language)
            if not all(math.isclose(now[m], stored[domain, name, m], abs_tol=1e-9) for m in ROUGE_METRICS):
                return "an earlier release's ROUGE dropped a script, or told apart two spellings of a word"
    return None


def _wrong_probes(_job: Job, output: Output) -> str | None:
    failed = output.read("probe_results").filter(reliable=False)["task"]
    if set(failed) - set(PROBED_KINDS) != {"conciseness"}:
        return None
    changed = output.read("probes").filter(task="conciseness", kind="number changed")
    return "an earlier release probed conciseness with changed numbers, which it is to ignore" if len(changed) else None


def _wrong_facts(facts_of: Callable[[Job, Output], Iterable[StoredFacts]], job: Job, output: Output) -> str | None:
    """Say why an output is wrong, if the entailment judge would now take other facts from some minutes."""

    def fault(job: Job, output: Output) -> str | None:
        if all(_are_its_facts(*stored) for stored in facts_of(job, output)):
            return None
        return "an earlier release's judge ignored the headings, lists or tables of these minutes"

    if job.study.judges_by_entailment and output.manifest.release < Release.STRUCTURE_AND_SCRIPTS:
        with suppress(MeetMixError):  # The texts are not current. They are looked at once they are.
            return _remembered(fault, job, output)
    return None


def _are_its_facts(minutes: str, language: str, stored: list[str]) -> bool:
    """A long statement is stored in parts."""
    statements = list(map(str, statements_of(minutes, language)))
    starts, whole = {fact[:_LONG_FACT] for fact in stored}, "\n".join(statements)
    return starts.issuperset(text[:_LONG_FACT] for text in statements) and all(fact in whole for fact in stored)


def _facts_of_references(job: Job, output: Output) -> Iterator[StoredFacts]:
    facts = dict(output.read("reference_facts").group_by("meeting_id").agg("fact").rows())
    for name, summary, language in judged_meetings(job, job.key)["meeting_id", "summary", "minutes_language"].rows():
        yield summary, language, facts.get(name, [])


def _facts_of_predictions(job: Job, output: Output) -> Iterator[StoredFacts]:
    facts = output.read("fact_verdicts").filter(dimension="faithfulness").group_by(_MEETING).agg("fact")
    minutes = job.input("predictions", job.key).read("predictions", *_MEETING, "text")
    for domain in job.study.domains:
        judged = judged_meetings(job, domain).join(minutes, _MEETING).join(facts, _MEETING, "left")
        for text, language, stored in judged["text", "minutes_language", "fact"].rows():
            yield text, language, stored or []


# Searches once had no full runs, and their pilots had the whole pools and the whole batch. Such a search is kept as
# it was finished, until something that it depends on changes. Nothing is ever built by that method.


def _first_method_fingerprint(job: Job) -> Fingerprint:
    fields = _SEARCH_STEPS[job.asset].fingerprint(job)
    if job.asset == "pilots":
        training = job.study.training_of(job.workspace.pilots[job.key].series.model)
        fields["training.gradient_accumulation_steps"] = training.gradient_accumulation_steps
    newer = ("share of the full budget", *(f"{asset}/" for asset in FULL_RUN_ASSETS))
    return {"step version": 1} | {name: value for name, value in fields.items() if not name.startswith(newer)}


def _first_method_output(job: Job, wanted: Fingerprint) -> Output | None:
    outputs, partition = job.workspace.outputs, Partition(job.asset, job.key)
    if job.asset == "pilots":
        return next((stored for stored in outputs.versions(partition) if is_same_training(stored, wanted)), None)
    return outputs.find(partition, wanted)


class _FirstMethodInputs:
    """Finds the outputs of the first method that match the study. A step's `keys` has no planner to ask."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._pins = workspace, Pins(workspace.folder, "never")
        self.current, self._digests = cache(self._current), cache(self._expected_digests)

    def digest(self, partition: Partition, part: str) -> str:
        return self._digests(partition).get(part, NOT_REPORTED)

    def _job(self, partition: Partition) -> Job:
        inputs: Any = self  # Fingerprints call only `current` and `digest`.
        return Job(self._workspace, *partition, self._pins, inputs)

    def _current(self, partition: Partition) -> Output | None:
        job = self._job(partition)
        if partition.asset in FULL_RUN_ASSETS:
            return None
        if partition.asset in _SEARCH_STEPS:
            return _first_method_output(job, _first_method_fingerprint(job))
        step = upgraded(_DATA_STEPS[partition.asset])
        return self._workspace.outputs.find(partition, {"step version": step.version, **step.fingerprint(job)})

    def _expected_digests(self, partition: Partition) -> dict[str, str]:
        if partition.asset in _SEARCH_STEPS:
            return found.manifest.digests if (found := self.current(partition)) else {}
        step, last = _DATA_STEPS[partition.asset], self._workspace.outputs.last_used(partition)
        with suppress(MeetMixError):  # The meetings may be on another machine.
            if found := self.current(partition):
                return found.manifest.digests
            if step.preview:
                return step.preview(self._job(partition))
            # Another pruner may keep the same lines of the same transcripts, so it counts only once it has run.
            read = {n: value for n, value in step.fingerprint(self._job(partition)).items() if "transcripts" in n}
            if last and not read.items() <= last.manifest.fingerprint.items():
                return {}
        return last.manifest.digests if last else {}


def _is_kept(workspace: Workspace, series: PilotSeries) -> bool:
    """Whether the first method finished every search on these pilots, with the settings and meetings of today."""
    searches = [search for search in workspace.searches.values() if search.series == series]
    if not all(search.key in workspace.study.recorded.pilot_budgets for search in searches):
        return False
    if workspace.last_check:
        return not any(f"{run.asset}/{run.key}" in workspace.last_check.partitions for run in searches[0].full_runs)
    # The answer lasts as long as the workspace, so that a run's partitions do not change under it.
    known: dict[PilotSeries, bool] = vars(workspace).setdefault("_kept_searches", {})
    if series not in known:
        inputs = _FirstMethodInputs(workspace)
        try:
            known[series] = all(inputs.current(Partition("searched_shares", search.key)) for search in searches)
        except MeetMixError:  # A prompt cannot be read, which the planner reports.
            return True
    return known[series]


def _search_fingerprint(job: Job) -> Fingerprint:
    member = job.workspace.searches[job.key] if job.asset == "searched_shares" else job.workspace.pilots[job.key]
    if _is_kept(job.workspace, member.series):
        wanted = _first_method_fingerprint(job)
        if UNKNOWN in wanted.values() or _first_method_output(job, wanted):
            return wanted
    marked = {SMALL_PILOTS: "a quarter of the budget"} if job.key in job.study.recorded.pilot_budgets else {}
    return _SEARCH_STEPS[job.asset].fingerprint(job) | marked


def _search_upstream(workspace: Workspace, key: str) -> list[Partition]:
    unneeded = FULL_RUN_ASSETS if _is_kept(workspace, workspace.searches[key].series) else ()
    return [partition for partition in searched_shares.upstream(workspace, key) if partition.asset not in unneeded]


def _needed_full_runs(asset: str, workspace: Workspace) -> list[str]:
    return [key for key in keys_of(asset, workspace) if not _is_kept(workspace, workspace.full_runs[key].search.series)]


_UPGRADES: dict[str, dict[str, Any]] = {
    "corpora": {"fingerprint": _corpus_fingerprint, "rejects": _wrong_corpus},
    "audit": {"rejects": _wrong_audit},
    "pruned_transcripts": {"accepts": _is_same_pruning},
    "pilot_mixtures": {"fingerprint": _search_fingerprint},
    "pilots": {"fingerprint": _search_fingerprint},
    **{asset: {"keys": partial(_needed_full_runs, asset)} for asset in FULL_RUN_ASSETS},
    "searched_shares": {"fingerprint": _search_fingerprint, "upstream": _search_upstream},
    "predictions": {"rejects": _wrong_predictions},
    "likelihood_scores": {"rejects": _wrong_frozen},
    "metric_scores": {"rejects": _wrong_rouge},
    "judge_probes": {"rejects": _wrong_probes},
    "reference_facts": {"rejects": partial(_wrong_facts, _facts_of_references)},
    "judge_scores": {"rejects": partial(_wrong_facts, _facts_of_predictions)},
}
