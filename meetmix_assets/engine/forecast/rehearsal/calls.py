"""The rehearsal of the steps that call a model: minutes, likelihood, BERTScore, pruning and judging."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import torch

from meetmix_assets.assets.engines import open_engine
from meetmix_assets.assets.evaluation.metric_scores import bertscore_of
from meetmix_assets.assets.judge.judging import judge_on
from meetmix_assets.assets.minutes import summariser_of, write_minutes
from meetmix_assets.assets.step import Job
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.language import language_of
from meetmix_assets.core.lines import Lines
from meetmix_assets.engine.forecast.rehearsal.material import Material, spread_over
from meetmix_assets.engine.forecast.rehearsal.measuring import Tried, device_name, timed
from meetmix_assets.engine.forecast.rehearsal.speeds import RehearsedSpeed
from meetmix_assets.evaluation.facts import Facts
from meetmix_assets.evaluation.judge import Case
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import Answer, Request
from meetmix_assets.llm.window import Window
from meetmix_assets.meetings.pruning.llm_pruner import judge_chunks
from meetmix_assets.training.recipe import Example

_FEW_TOKENS = 8
_SHORT_MINUTES = "The committee approved the budget. [PERSON4] will send the draft on Friday."


class _Briefly:
    """Gives the real prompts to a model, and stops its answers early."""

    def __init__(self, engine: CachedEngine, most_tokens: int) -> None:
        self._engine, self._most_tokens = engine, most_tokens

    def answer(self, requests: Sequence[Request], label: str) -> list[Answer]:
        brief = [replace(r, max_new_tokens=min(r.max_new_tokens, self._most_tokens)) for r in requests]
        return self._engine.answer(brief, label)


def rehearse_minutes(job: Job, name: str, material: Material, folder: Path) -> Tried:
    study, adapter, longest = job.study, _adapter_in(folder), material.longest_test[0]
    summariser, on_gpu = summariser_of(job, name, merge=False), torch.cuda.is_available()
    summariser_of(job, name).require_room_to_merge()
    with _engine(job, name, folder, adapter, study.generation.precision == "nf4") as engine:
        if study.models[name].engine == "openai":  # One whole call, since each is paid for.
            [row], seconds = timed(lambda: write_minutes(job, engine, [longest], merge=False))
            if not row["text"]:
                raise MeetMixError(
                    f"{name} wrote no minutes ({row['finish_reason']}). For a reasoning model, raise reasoning_tokens."
                )
            return Tried(f"minutes from {row['prompt_tokens']:,} tokens", _tokens_used(engine) / seconds)
        # On a GPU, a whole batch of the longest prompts needs the most memory. They differ so that none is cached.
        hardest = [longest[n:] for n in range(study.generation.batch_size if on_gpu else 1)]
        [first, *_], load_seconds = timed(lambda: summariser.write(_Briefly(engine, _FEW_TOKENS), hardest))
        typical, before = spread_over(material.typical_tests, 32 if on_gpu else 4), _tokens_used(engine)
        new_tokens = min(256 if on_gpu else 32, max(_FEW_TOKENS + 1, *(len(minutes) // 4 for _, minutes in typical)))
        _, seconds = timed(lambda: summariser.write(_Briefly(engine, new_tokens), [text for text, _ in typical]))
        rate = (_tokens_used(engine) - before) / seconds
    what = f"minutes from {first.final.prompt_tokens:,} tokens"
    if adapter:
        what += ", with the adapter reloaded"
    return Tried(what, rate, RehearsedSpeed(device_name(), rate, load_seconds))


def rehearse_likelihood(job: Job, name: str, material: Material, folder: Path) -> Tried:
    from meetmix_assets.evaluation.likelihood import likelihoods

    source = job.model(name)
    encoder = ChatEncoder.load(source)
    window = Window(encoder, job.summary_prompt_of(name), job.study.generation_window(name))
    examples = [
        Example("", window.fit_prompt(transcript).prompt_ids, encoder.encode_reply(minutes))
        for transcript, minutes in (material.longest_test, *spread_over(material.typical_tests, 2))
    ]
    scores = likelihoods(source, examples, _adapter_in(folder), job.study.generation.precision == "nf4")
    _, load_seconds = timed(lambda: next(scores))
    rate = sum(example.tokens for example in examples[1:]) / timed(lambda: list(scores))[1]
    return Tried(
        f"the likelihood of {examples[0].tokens:,} tokens", rate, RehearsedSpeed(device_name(), rate, load_seconds)
    )


def rehearse_bertscore(job: Job, _name: str, material: Material, folder: Path) -> Tried:
    from meetmix_assets.evaluation.bertscore import BertScorer

    model, layer = bertscore_of(job)
    scorer = BertScorer(job.pins.source(model), layer, folder / "embeddings")
    scorer.score(_SHORT_MINUTES, [material.hardest_to_train[-1][1]])
    return Tried("a score against the longest minutes")


def rehearse_pruning(job: Job, name: str, material: Material, folder: Path) -> Tried:
    pruning, lines = job.study.pruning, Lines.of(material.longest_to_prune).texts
    longest = Lines(sorted(lines, key=len)[-pruning.chunk_lines :], "\n")
    with _engine(job, name, folder) as engine:
        [chunks] = judge_chunks(engine, job.prompt("pruning"), [longest], pruning.chunk_lines, 1)
    _require_usable(name, "pruning", next((chunk.problem for chunk in chunks if chunk.problem), None))
    return Tried(f"a pruning call on {len(longest.texts)} long lines, with its schema")


def rehearse_judging(job: Job, name: str, material: Material, folder: Path) -> Tried:
    study, (transcript, reference) = job.study, material.longest_to_judge
    systems = [job.workspace.systems[key] for key in job.workspace.judged_systems]
    if not any(system.external or study.merges_long_meetings(system.model) for system in systems):
        size = max((study.generation_window(system.model) for system in systems), default=study.tokens.window)
        transcript = (
            Window(ChatEncoder.load(job.tokenizer()), job.prompt("summary"), size).fit_prompt(transcript).transcript
        )
    with _engine(job, name, folder) as engine:
        judge = judge_on(job, engine, language_of(reference))
        [facts] = judge.facts([_SHORT_MINUTES])
        _require_usable(name, "listing facts", facts.problem)
        count = 1 if study.judges_by_entailment else study.judge.facts_per_call
        asked = Facts(tuple(islice(cycle(facts.items), count)))
        [verdicts] = judge.judge("faithfulness", [Case(transcript, reference, asked, _SHORT_MINUTES, asked)])
    _require_usable(name, "judging", verdicts.failure)
    return Tried(f"a list of facts, and verdicts on {count} against the longest transcript")


@contextmanager
def _engine(
    job: Job, name: str, folder: Path, adapter: Path | None = None, nf4: bool = False
) -> Iterator[CachedEngine]:
    """The answers go to the rehearsal's own folder, so every call is really made, and none is kept."""
    with closing(open_engine(job, name, adapter, nf4)) as engine:
        yield CachedEngine(engine, folder / "answers")


def _adapter_in(folder: Path) -> Path | None:
    return folder / "adapter" if (folder / "adapter").exists() else None


def _tokens_used(engine: CachedEngine) -> int:
    return sum(used["prompt_tokens"] + used["answer_tokens"] for used in engine.usage.values())


def _require_usable(name: str, task: str, problem: str | None) -> None:
    if problem:
        cure = (
            "Give its server a longer context, choose a model that has one, or lower the window."
            if "context" in problem
            else "Choose a stronger model, or a server that enforces JSON schemas."
        )
        raise MeetMixError(f"{name} failed at {task}: {problem}. {cure}")
