"""The model card."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import polars as pl
import yaml

from meetmix_assets.core.progress import printable
from meetmix_assets.core.text import for_study
from meetmix_assets.decision.result import Decision
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.report.serving import Serving
from meetmix_assets.study import Study, System
from meetmix_assets.study.frozen import PROMPT_FILE, SYSTEM_PROMPT_FILE
from meetmix_assets.study.metrics import BUILT_IN_METRICS, FACT_METRICS, Metric

MERGE_PROMPT_FILE = "merge-prompt.txt"

_NON_COMMERCIAL = re.compile(r"\bNC\b|non[- ]?commercial", re.IGNORECASE)
# An underscore between letters or digits is plain text, and every system's name has some.
_MARKDOWN = re.compile(r"([\\`*\[\]<>|&#]|(?<![^\W_])_|_(?![^\W_]))")

_USE = """```python
from pathlib import Path

{imports}

folder = "."  # this folder
transcript = Path("transcript.txt").read_text(encoding="utf-8").strip()

tokenizer = AutoTokenizer.from_pretrained(folder)
{load}
prompt = Path(folder, "{prompt_file}").read_text(encoding="utf-8").replace("{{transcript}}", transcript)
chat = [{system}{{"role": "user", "content": prompt}}]
inputs = tokenizer.apply_chat_template(
    chat, add_generation_prompt=True, enable_thinking=False, return_tensors="pt"
).to(model.device)
output = model.generate(**inputs, generation_config=GenerationConfig.from_pretrained(folder))
print(tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip())
```"""


@dataclass(frozen=True)
class ModelCard:
    study: Study
    system: System
    base: ModelSource
    is_merged: bool
    end_of_turn: int
    dtype: str
    training: Mapping[str, object]
    """The settings that the adapter was trained with."""
    mixture: pl.DataFrame
    """Rows of `mixture_domains`; none if the adapter is outdated."""
    scores: pl.DataFrame
    """Current rows of `score_estimates`, of the system and of its zero-shot base."""
    licences: Mapping[str, str | None]
    """The licence of each corpus that the adapter was trained on."""
    decision: Decision
    unreliable: Container[str] = ()
    """The metrics of a judge that failed its probes."""
    examples: int | None = None
    """The number of training examples in one epoch.

    It is lower than the mixture's draws if this model's tokenizer needs more room.
    """
    metrics: Mapping[str, Metric] = field(default_factory=BUILT_IN_METRICS.copy)
    teachers: Mapping[str, str] = field(default_factory=dict)
    """The model that writes a domain's missing minutes."""
    model_written: Mapping[str, int] = field(default_factory=dict)
    """How many of each domain's examples had such minutes."""
    failed_checks: Mapping[str, str] = field(default_factory=dict)
    """The message of each error check that the adapter failed."""
    vllm_dtype: str | None = None

    @property
    def licence_warning(self) -> str | None:
        if restricted := [domain for domain, licence in self.licences.items() if _NON_COMMERCIAL.search(licence or "")]:
            return (
                f"It was trained on {', '.join(restricted)}, licensed for non-commercial use only. Get advice before "
                "you use or share it commercially."
            )
        return None

    @property
    def serving(self) -> Serving:
        study, model = self.study, self.system.model
        return Serving(
            self.base,
            self.is_merged,
            rank=int(str(self.training["r"])),
            window=study.generation_window(model),
            new_tokens=study.generation.max_new_tokens,
            end_of_turn=self.end_of_turn,
            vllm_dtype=self.vllm_dtype,
            targets=cast("list[str]", self.training["target_modules"]),
        )

    def text(self) -> str:
        parts = [
            f"---\n{yaml.safe_dump(self._front_matter(), sort_keys=False)}---",
            f"# {self.system.key}",
            f"This model writes the minutes of a meeting from its transcript. It is {self._what_it_is()}, trained "
            "with QLoRA by MeetMix. Minutes can omit or invent things, so have a person check them.",
            *self._failures(),
            self.licence_warning and f"> **Warning.** {self.licence_warning}",
            "## Use",
            "Give it a `Speaker: text` turn on each line, as in the study's `meetings.transcript`. If the study read "
            "transcript files, that means no times, and one line for all that a speaker says in a row.",
            "The base model is a folder. On another machine, copy it there too, and change its path below."
            if self.base.is_folder and not self.is_merged
            else None,
            "This code is for a first try: unlike the client below, it takes a transcript of any length, and obeys a "
            "control token that a transcript spells out.",
            self._use(),
            "## Serve",
            *self.serving.paragraphs(),
            "## Long meetings",
            self._long_meetings(),
            "## Mixture",
            self._mixture(),
            self._model_written(),
            "## The study's verdict",
            *self._verdict(),
            "## Scores",
            *self._scores(),
            "## Licences",
            "The base model's licence applies, and the licences of the corpora may apply too.",
            _table(
                ["corpus", "licence"], [[domain, licence or "not stated"] for domain, licence in self.licences.items()]
            ),
            "## Training",
            _table(["setting", "value"], [[name, str(value)] for name, value in self.training.items()]),
        ]
        return printable("\n\n".join(filter(None, parts)) + "\n")

    def _front_matter(self) -> dict[str, object]:
        base = {} if self.base.is_folder else {"base_model": self.base.location}
        library = "transformers" if self.is_merged else "peft"
        return {**base, "library_name": library, "pipeline_tag": "text-generation", "tags": ["meeting-summarization"]}

    def _what_it_is(self) -> str:
        base = f"{_plain(self.base.location)} at revision `{self.base.revision}`"
        return f"{base} with a LoRA adapter merged in" if self.is_merged else f"a LoRA adapter for {base}"

    def _failures(self) -> list[str]:
        """A card gets published, so the meetings that a message lists after its colon are left out."""
        return [
            f"> **Warning.** It failed the check `{check}`. {_plain(message.partition(': ')[0].rstrip('.'))}."
            for check, message in self.failed_checks.items()
        ]

    def _use(self) -> str:
        imports = "from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig"
        load = 'model = AutoModelForCausalLM.from_pretrained(folder, device_map="auto")'
        if not self.is_merged:
            imports = f"from peft import PeftModel\n{imports}"
            revision = "" if self.base.is_folder else f", revision={self.base.revision!r}"
            load = (
                "base = AutoModelForCausalLM.from_pretrained(\n"
                f'    {self.base.location!r}{revision}, dtype={self.dtype!r}, device_map="auto"\n)\n'
                "model = PeftModel.from_pretrained(base, folder)"
            )
        system = ""
        if self.study.models[self.system.model].system_prompt:
            load += f'\nsystem = Path(folder, "{SYSTEM_PROMPT_FILE}").read_text(encoding="utf-8")'
            system = '{"role": "system", "content": system}, '
        return _USE.format(imports=imports, load=load, prompt_file=PROMPT_FILE, system=system)

    def _model_written(self) -> str:
        counts = [
            f"{count:,} in {domain}" + (f", by {self.teachers[domain]}" if domain in self.teachers else "")
            for domain, count in self.model_written.items()
        ]
        said = f"Some examples had model-written minutes: {'; '.join(counts)}. That model's terms may apply too."
        return _plain(said) if counts else ""

    def _long_meetings(self) -> str:
        study, model = self.study, self.system.model
        method = "summarised in this way" if study.merges_long_meetings(model) else "cut off at that length"
        return (
            f"It was trained on prompts of up to {study.tokens.window:,} tokens. Cutting a longer transcript loses the "
            "end of the meeting, where the decisions often are. `meetmix summarize` does this instead:\n\n"
            "1. Split the transcript between turns into parts that fit, and write the minutes of each.\n"
            "2. List those minutes under `Part 1:`, `Part 2:` and so on, and put the list in place of `{minutes}` in "
            f"`{MERGE_PROMPT_FILE}`.\n"
            "3. Give the result to the model as the transcript. If it is too long, merge it in groups, and repeat.\n\n"
            f"For the scores below, prompts had up to {study.generation_window(model):,} tokens, and longer meetings "
            f"were {method}."
        )

    def _mixture(self) -> str:
        system = self.system
        budget = f", {system.budget_tokens:,} tokens" if system.budget_tokens else ""
        said = f"Scheme {system.scheme}{budget}, {system.condition} transcripts, seed {system.seed}."
        if self.examples is not None:
            said += (
                f" It trained on {self.examples:,} examples in each epoch; a meeting that is drawn again counts again."
            )
        if self.mixture.is_empty():
            return f"{said} The study has changed since, so the shares are not given."
        if function := (own := self.study.schemes.get(system.scheme)) and own.function:
            said += f" The function {_plain(Path(function).name)} chose its meetings."
        if not self.study.shuffles(system.scheme):
            said += " Every epoch had them in the same order."
        columns = self.mixture["domain", "tokens", "token_share", "meetings", "draws"].rows()
        rows = [
            [domain, f"{tokens:,}", f"{share:.1%}", f"{n:,}", f"{draws:,}"]
            for domain, tokens, share, n, draws in columns
        ]
        return f"{said}\n\n{_table(['domain', 'tokens', 'share', 'meetings', 'draws'], rows)}"

    def _verdict(self) -> list[str]:
        decision = self.decision
        ranked = [candidate for candidate in decision.ranking if self.system.key in candidate.systems]
        if not ranked:
            place = "This adapter has no current score to use, so the verdict does not cover it."
        else:
            subject = "This adapter" if len(ranked[0].systems) == 1 else f"This adapter's recipe, {ranked[0].name},"
            number = decision.ranking.index(ranked[0]) + 1
            place = f"{subject} is number {number} of {len(decision.ranking)} in the ranking."
            place += " It is partial: it has scores on too few of the meetings." if ranked[0].is_partial else ""
        summary, *more = (_plain(for_study(line, "FILE")) for line in decision.answer)
        return [summary, _plain(place), "\n".join(f"- {line}" for line in more)]

    def _scores(self) -> list[str]:
        system_scores = self.scores.filter(system=self.system.key)
        if system_scores.is_empty():
            return ["It has no current scores."]
        base = {
            (m, d): score
            for m, d, score in self.scores.filter(pl.col("system") != self.system.key)[
                "metric", "domain", "score"
            ].rows()
        }
        rows = [
            [
                title
                + (" (entailment judge)" if metric in FACT_METRICS and self.study.judges_by_entailment else "")
                + (" (unreliable judge)" if metric in self.unreliable else ""),
                domain,
                str(n),
                _number(score),
                f"{low:.3f} to {high:.3f}" if low is not None else "",
                _number(base.get((metric, domain))),
            ]
            for metric, title in ((name, metric.label) for name, metric in self.metrics.items())
            for domain, n, score, low, high in system_scores.filter(metric=metric)[
                "domain", "n", "score", "ci_low", "ci_high"
            ].rows()
        ]
        caveat = " They are the unmerged adapter's; merging can change a word." if self.is_merged else ""
        return [
            f"This seed on the test meetings, with 95% intervals.{caveat} {_plain(self.study.notice)}".strip(),
            _table(["metric", "domain", "meetings", "score", "interval", "zero-shot"], rows),
        ]


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _plain(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", " ".join(text.split()))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(map(_plain, row))} |" for row in (header, ["---"] * len(header), *rows))
