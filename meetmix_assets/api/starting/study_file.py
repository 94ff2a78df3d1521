"""The commented study file that `meetmix init` writes."""

import json
import os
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
from meetmix_assets.study.stopping import Stopping
from meetmix_assets.study.training import Training

# With fewer training steps than this, the paper's learning rate and batch size would hardly change an adapter.
_FEW_STEPS = 100


def study_text(
    name: str, file: Path, domains: Sequence[SurveyedDomain], choices: Choices, machine: str, vllm: bool
) -> str:
    prompts = (_quoted(prompt.name) for prompt in own_prompt(file, domains))
    sections = [
        "# Written by `meetmix init`. Other settings have the paper's values; see docs/reference/settings.md.\n"
        "# Next: meetmix audit, meetmix plan, meetmix run and meetmix advise, each with --study and this file.\n"
        f"name = {_quoted(name)}",
        *(_corpus(domain, file) for domain in domains),
        _privacy(is_english(domains)),
        *(f"[prompts]\nsummary = {name}  # It asks for minutes in each meeting's language." for name in prompts),
        *_models(choices, machine, vllm, is_english(domains)),
        *_training(choices),
        _grid(domains, choices),
    ]
    return "\n\n".join(sections) + "\n"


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


def _models(choices: Choices, machine: str, vllm: bool, in_english: bool) -> Iterator[str]:
    tier = choices.tier
    engine = "vllm" if vllm and tier.least_gpu_gb else "transformers"
    gated = "\n# The model is gated: request access on huggingface.co, and set HF_TOKEN." if tier.is_gated else ""
    yield (
        f"# Chosen for {machine}: {tier.why}.{gated}\n"
        f'[models.{_quoted(tier.name)}]\nid = "{tier.id}"\nengine = "{engine}"'
    )
    yield (
        f'[tokens]\ntokenizer = "{tier.id}"\n'
        f"window = {choices.window}  # Enough for most meetings, or the most the machine allows. The paper has 16384."
    )
    yield f"[generation]\nmax_new_tokens = {choices.max_new_tokens}  # Based on the length of your minutes."
    if tier.prunes_and_judges and vllm:
        yield '[pruning]\nmethod = "llm"  # The paper\'s: gemma-3-27b, which is gated.'
        largest = f"*_{format_budget(choices.budgets[-1])}_pruned_s42" if choices.budgets else None
        yield f"[judge]  # The paper's: qwen2.5-72b.\nsystems = {_quoted(list(filter(None, ['*_zero-shot', largest])))}"
    else:
        needs = "vLLM and a GPU of 80 GB, or a server"
        yield f'[pruning]\nmethod = "lexicon"  # The paper\'s "llm" needs {needs}.'
        judge = f'"{BEST}"  # "{QUICK}" is quicker.' if in_english else f'"{MULTILINGUAL}"'
        yield f'[models.nli]\nid = {judge}\nengine = "entailment"'
        yield (
            f"[judge]  # The paper's judge needs {needs}. This entailment model also runs on a CPU.\n"
            'model = "nli"\nsystems = ["*"]  # [] turns it off, and then only wording is compared.'
        )
    if in_english and not tier.least_gpu_gb:
        yield '[metrics]\nbertscore_model = "FacebookAI/roberta-base"  # The paper\'s roberta-large is slow on a CPU.'


def _training(choices: Choices) -> Iterator[str]:
    paper, lines = Training(), []
    if choices.examples * paper.num_train_epochs / paper.gradient_accumulation_steps < _FEW_STEPS:
        lines += [
            f"# The smallest budget holds about {choices.examples} examples, too few for the paper's 16 in each step.",
            "gradient_accumulation_steps = 2",
        ]
    if not choices.tier.least_gpu_gb:
        lines += [
            "learning_rate = 1e-3  # The paper's 1e-4 is meant for a larger model and many more steps.",
            "num_train_epochs = 2  # The paper has up to 5. Two cores train about 100 tokens a second.",
        ]
    if choices.budgets and lines:
        yield "\n".join(["[training]", *lines])


def _grid(domains: Sequence[SurveyedDomain], choices: Choices) -> str:
    trained = sum(not domain.corpus.test_only for domain in domains)
    # With one domain there is nothing to balance.
    schemes = ["zero-shot", *(["balanced"] if trained > 1 else []), *(["natural"] if trained else [])]
    lines = ["[[grid]]", f"models = {_quoted([choices.tier.name])}", f"schemes = {_quoted(schemes)}"]
    if trained:
        lines += [
            f"budgets = {_quoted(list(map(format_budget, choices.budgets)))}"
            f"  # The training meetings hold about {choices.training_tokens:,} tokens in this window.",
            'conditions = ["pruned"]  # Add "unpruned" to see what pruning costs.',
            'seeds = "auto"  # It starts with two, and adds one at a time where a question is still open.',
            "\n[stopping]",
            f"max_seeds = {Stopping().max_seeds}",
            "# gpu_hours = 100  # No training starts that would take the study past this.",
        ]
    return "\n".join(lines)
