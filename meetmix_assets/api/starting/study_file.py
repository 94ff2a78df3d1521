"""The commented study file that `meetmix init` writes."""

import json
import os
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from meetmix_assets.api.starting.choices import Choices
from meetmix_assets.api.starting.survey import SurveyedDomain
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.core.wording import counted
from meetmix_assets.evaluation.entailment_models import BEST, MULTILINGUAL, QUICK
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.study.budget import format_budget
from meetmix_assets.study.stopping import AUTO_SEEDS, Stopping
from meetmix_assets.study.training import Training

# With fewer training steps than this, the paper's learning rate and batch size would hardly change an adapter.
_FEW_STEPS = 100
_LINE_WIDTH = 120


def study_text(
    name: str, file: Path, domains: Sequence[SurveyedDomain], choices: Choices, machine: str, about_hours: str = ""
) -> str:
    prompts = (_quoted(prompt.name) for prompt in own_prompt(file, domains))
    sections = [
        "# Written by `meetmix init`. Other settings have the paper's values; see docs/reference/settings.md.\n"
        "# Next: meetmix audit, meetmix plan, meetmix run and meetmix advise, each with --study and this file.\n"
        f"name = {_quoted(name)}",
        textwrap.fill(about_hours, _LINE_WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False),
        *(_corpus(domain, file) for domain in domains),
        *_sample(choices),
        _privacy(is_english(domains)),
        *(f"[prompts]\nsummary = {name}  # It asks for minutes in each meeting's language." for name in prompts),
        *_models(choices, machine, is_english(domains)),
        *_training(choices),
        _grid(domains, choices),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def is_english(domains: Sequence[SurveyedDomain]) -> bool:
    return all(m.language == m.minutes_language == ENGLISH for domain in domains for m in domain.meetings)


def own_prompt(file: Path, domains: Sequence[SurveyedDomain]) -> dict[Path, str]:
    """The bundled prompt is English, so a model would answer it in English unless it is told otherwise."""
    if is_english(domains) or any(m.minutes_language == ENGLISH != m.language for d in domains for m in d.meetings):
        return {}
    prompt = load_prompt("summary").template.removesuffix(".")
    return {file.with_suffix(".prompt.txt"): f"{prompt}, in the language of the transcript.\n"}


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _corpus(domain: SurveyedDomain, file: Path) -> str:
    corpus = domain.corpus
    lines = [
        f"# {domain.count('train')} train, {domain.count('dev')} dev and {domain.count('test')} test meetings.",
        f"[corpora.{domain.name}]",
        f"path = {_quoted(os.path.relpath(domain.path.resolve(), file.resolve().parent))}",
    ]
    if not is_english([domain]):
        languages = [language for language, _ in Counter(m.language for m in domain.meetings).most_common()]
        lines.append(
            f'# language = "{languages[0]}"  # Without this, each meeting\'s is detected: {", ".join(languages)}.'
        )
    if domain.unlabelled:
        lines += [
            f"# {counted(domain.unlabelled, 'more transcript')} without minutes.",
            "keep_unlabelled = true  # Those in the test split are summarised, and judged for faithfulness.",
            "# To train on the others, name a larger model under [models] that writes their minutes"
            + (", and remove test_only." if corpus.test_only else "."),
            '# minutes_from = "gpt-4o"  # A model behind an API is sent the transcripts.',
        ]
    if corpus.test_only:
        lines.append("test_only = true  # It has too few meetings with minutes to train on.")
    elif not domain.reading.entries[0].split_is_stated:
        lines += [
            "# If you keep these three settings, adding meetings never moves an old one to another split.",
            *(f"{key} = {getattr(corpus, key)}" for key in ("test_share", "dev_share", "split_seed")),
            "# series = '^[^0-9]+'  # Keeps meetings in one split if this part of their names is the same.",
        ]
    return "\n".join([*lines, '# licence = "..."  # For the model card.'])


def _privacy(in_english: bool) -> str:
    setting = "true" if in_english else '"mine.py:find_names"  # The built-in recogniser reads only English.'
    return (
        "# Without this, people's real names are stored, trained on, and sent to any API that you name.\n"
        f"[privacy]\n# redact = {setting}"
    )


def _sample(choices: Choices) -> Iterator[str]:
    sized, lines = choices.sized, []
    if sized and sized.max_dev_meetings:
        lines.append(f"max_dev_meetings = {sized.max_dev_meetings}  # They are read after every epoch.")
    if sized and sized.max_test_meetings:
        lines.append(
            f"max_test_meetings = {sized.max_test_meetings}  # Raising it narrows intervals, and trains nothing."
        )
    if lines:
        yield "\n".join(["[sample]  # To fit the hours, each domain uses a random sample of its meetings.", *lines])


def _models(choices: Choices, machine: str, in_english: bool) -> Iterator[str]:
    tier = choices.tier
    engine = "vllm" if choices.uses_vllm else "transformers"
    gated = "\n# The model is gated: request access on huggingface.co, and set HF_TOKEN." if tier.is_gated else ""
    yield (
        f"# Chosen for {machine}: {tier.why}.{gated}\n"
        f'[models.{_quoted(tier.name)}]\nid = "{tier.id}"\nengine = "{engine}"'
    )
    yield (
        f'[tokens]\ntokenizer = "{tier.id}"\n'
        f"window = {choices.window}  # Enough for most meetings, or the most the machine allows. The paper has 16384."
    )
    generation = f"[generation]\nmax_new_tokens = {choices.max_new_tokens}  # Based on the length of your minutes."
    is_short_on_a_cpu = not tier.least_gpu_gb and choices.window < tier.most_window
    yield generation + ("\nbatch_size = 32  # Short meetings leave room for a larger batch." * is_short_on_a_cpu)
    yield from _pruner_and_judge(choices, in_english)
    if in_english and not tier.least_gpu_gb:
        yield '[metrics]\nbertscore_model = "FacebookAI/roberta-base"  # The paper\'s roberta-large is slow on a CPU.'


def _pruner_and_judge(choices: Choices, in_english: bool) -> Iterator[str]:
    most = choices.sized and choices.sized.max_judged_meetings
    sample = f"\nmax_meetings = {most}  # Of each domain, to fit the hours. Raising it trains nothing." if most else ""
    if choices.has_papers_judge:
        yield '[pruning]\nmethod = "llm"  # The paper\'s: gemma-3-27b, which is gated.'
        largest = [f"*_{format_budget(budget)}_pruned_s42" for budget in choices.budgets[-1:]]
        yield f"[judge]  # The paper's: qwen2.5-72b.\nsystems = {_quoted(['*_zero-shot', *largest])}{sample}"
        return
    would_fit = choices.uses_vllm and choices.tier.prunes_and_judges
    needs = "more hours" if would_fit else "vLLM and a GPU of 80 GB, or a server"
    yield f'[pruning]\nmethod = "lexicon"  # The paper\'s "llm" needs {needs}.'
    if not in_english:
        judge = f'"{MULTILINGUAL}"'
    elif choices.has_quick_judge:
        judge = f'"{QUICK}"\n# That is the quicker judge, to fit the hours. "{BEST}" is more accurate.'
    else:
        judge = f'"{BEST}"  # "{QUICK}" is quicker.'
    yield f'[models.nli]\nid = {judge}\nengine = "entailment"'
    yield (
        f"[judge]  # The paper's judge needs {needs}. This entailment model also runs on a CPU.\n"
        f'model = "nli"\nsystems = ["*"]  # [] turns it off, and then only wording is compared.{sample}'
    )


def _training(choices: Choices) -> Iterator[str]:
    paper, lines, seen = Training(), [], choices.examples * choices.epochs
    if seen / paper.gradient_accumulation_steps < _FEW_STEPS:
        lines += [
            f"# The smallest budget holds about {choices.examples} examples, too few for the paper's 16 in each step.",
            f"gradient_accumulation_steps = {1 if seen < _FEW_STEPS else 2}",
        ]
    if not choices.tier.least_gpu_gb:
        lines += [
            "learning_rate = 1e-3  # The paper's 1e-4 is meant for a larger model and many more steps.",
            "r = 8  # The paper's 32 is meant for a larger model too.",
            'optim = "adamw_torch"  # On a CPU, the paper\'s 8-bit optimiser is slower.',
        ]
    if choices.epochs != paper.num_train_epochs:
        why = "To fit the hours, new meetings come before repeats" if choices.sized else "A CPU is slow"
        lines.append(f"num_train_epochs = {choices.epochs}  # {why}. The paper has up to {paper.num_train_epochs}.")
    if choices.budgets and lines:
        yield "\n".join(["[training]", *lines])


def _grid(domains: Sequence[SurveyedDomain], choices: Choices) -> str:
    trained = sum(not domain.corpus.test_only for domain in domains)
    # With one domain there is nothing to balance.
    schemes = ["zero-shot", *(["balanced"] if trained > 1 else []), *(["natural"] if trained else [])]
    lines = ["[[grid]]", f"models = {_quoted([choices.tier.name])}", f"schemes = {_quoted(schemes)}"]
    if trained:
        fits = "To fit the hours. " if choices.sized else ""
        lines += [
            f"budgets = {_quoted(list(map(format_budget, choices.budgets)))}"
            f"  # {fits}The training meetings hold about {choices.training_tokens:,} tokens in this window.",
            'conditions = ["pruned"]  # Add "unpruned" to see what pruning costs.',
            *_seeds(choices),
            "# gpu_hours = 100  # No training starts that would take the study past this.",
        ]
    return "\n".join(lines)


def _seeds(choices: Choices) -> list[str]:
    if choices.sized is None:
        return [
            'seeds = "auto"  # It starts with two, and adds one at a time where a question is still open.',
            f"\n[stopping]\nmax_seeds = {Stopping().max_seeds}",
        ]
    return [
        "# As many seeds as fit the hours. They are listed, so that the run's time does not depend on its scores.",
        f"seeds = {_quoted(AUTO_SEEDS[: choices.sized.seeds])}",
        f"\n[stopping]\nmax_seeds = {choices.sized.seeds}"
        '  # The cap for seeds = "auto", which stops sooner once every question is closed.',
    ]
