"""Describes the problems in a study file, using the section and key names that the file uses."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher, get_close_matches
from fnmatch import fnmatchcase
from types import NoneType
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from meetmix_assets.core.errors import some_of, suggest
from meetmix_assets.study.grid import automatic_systems, judged_systems_of, possible_seeds, systems_of, with_every_seed
from meetmix_assets.study.metrics import (
    BERTSCORE_METRICS,
    BUILT_IN_METRICS,
    DEFAULT_METRIC,
    FACT_METRICS,
    LIKELIHOOD,
    Metric,
    metric_named,
    plain_spelling,
)
from meetmix_assets.study.models import Model, ModelGeneration
from meetmix_assets.study.searches import search_conflicts
from meetmix_assets.study.service import LIVE_SYSTEM
from meetmix_assets.study.settings import BUILT_IN_CORPORA, READING_KEYS, UNLABELLED_KEYS, VLLM_LORA_RANKS, Study
from meetmix_assets.study.values import Scheme

MAX_SYSTEMS = 5000

# What other tools call the same settings.
_OTHER_NAMES = {
    "lr": "learning_rate",
    "rank": "r",
    "lora_r": "r",
    "lora_rank": "r",
    "optimizer": "optim",
    "optimiser": "optim",
    "corpus": "corpora",
}

Location = tuple[int | str, ...]


def describe(error: ValidationError) -> list[str]:
    problems = []
    for detail in error.errors():
        location = detail["loc"]
        if detail["type"] == "extra_forbidden":
            message = f"unknown key. {_key_advice(location)}"
        elif detail["type"] == "missing":
            message = "this key is required."
        elif detail["type"] == "value_error":
            message = str(detail["ctx"]["error"])
        else:
            message = f"{detail['msg']}, not {detail['input']!r:.80}."
        problems.append(f"{_spell(location)}: {message}" if location else message)
    return problems


def conflicts_in(study: Study, states_judged_systems: bool) -> Iterator[str]:
    """Yield the problems that only show when several sections are checked together."""
    if not study.corpora:
        or_take = f' To take those of {study.extends}, add inherit = ["corpora", "grid"].' if study.extends else ""
        yield f"corpora: none is named. Add one of {', '.join(BUILT_IN_CORPORA)}, as in [corpora.ami].{or_take}"
    for domain, corpus in study.corpora.items():
        if corpus.is_built_in and domain not in BUILT_IN_CORPORA:
            yield f"corpora.{domain}: not built in, so it needs a path or a query. {suggest(domain, BUILT_IN_CORPORA)}"
        keys = [key for key in (*READING_KEYS, *UNLABELLED_KEYS) if key in corpus.model_fields_set]
        if corpus.is_built_in and keys:
            yield f"corpora.{domain}.{keys[0]}: it is for your own files, and {domain} keeps its publisher's splits."
    yield from _scheme_conflicts(study)
    yield from search_conflicts(study)
    spellings: dict[str, str] = {}
    for name in study.metrics.custom:
        if (earlier := spellings.setdefault(plain_spelling(name), name)) != name:
            yield f"metrics.custom.{name}: the name is too close to '{earlier}' to tell them apart. Choose another."

    named = [("pruning.model", study.pruning.model), ("judge.model", study.judge.model)]
    named += [(f"grid[{n}].models", model) for n, grid in enumerate(study.grid, 1) for model in grid.models]
    named += [(f"schemes.{name}.model", scheme.model) for name, scheme in study.schemes.items() if scheme.model]
    named += [(f"corpora.{d}.minutes_from", c.minutes_from) for d, c in study.corpora.items() if c.minutes_from]
    named += [(f"metrics.custom.{name}.model", rubric.model) for name, rubric in study.metrics.rubrics.items()]
    for place, model in named:
        if model not in study.models:
            yield f"{place}: unknown model '{model}'. {suggest(model, study.models)}"
        elif place != "judge.model" and study.models[model].engine == "entailment":
            yield f"{place}: '{model}' is an entailment model, which writes no text. It can only be judge.model."
    judge = study.models.get(study.judge.model)
    if judge and judge.engine != "entailment" and "threshold" in study.judge.model_fields_set:
        yield f"judge.threshold: it is for a judge with engine = \"entailment\", and '{study.judge.model}' is not one."

    for number, grid in enumerate(study.grid, start=1):
        on_vllm = [name for name in grid.models if name in study.models and study.models[name].engine == "vllm"]
        if on_vllm and study.generation.precision == "nf4":
            yield f'generation.precision: vLLM has no nf4. Set engine = "transformers" for {on_vllm[0]}.'
        if set(grid.schemes) == {"zero-shot"}:
            continue
        if study.sample.screen_on_dev:
            yield f"grid[{number}]: sample.screen_on_dev is for a study of zero-shot models alone. Train in another."
        if study.corpora and not study.training_domains:
            yield f"grid[{number}]: it trains adapters, but every corpus is test_only."
        if any(study.training_of(model).r > VLLM_LORA_RANKS[-1] for model in on_vllm):
            yield f"training.r: vLLM takes ranks up to {VLLM_LORA_RANKS[-1]}."
        for model in grid.models:
            if model in study.models and study.models[model].engine == "openai":
                yield f"grid[{number}].models: '{model}' is behind an API, so it can only be zero-shot."

    size = sum(
        len(g.models) * len(g.schemes) * len(g.budgets or [0]) * len(g.conditions) * len(possible_seeds(study, g))
        for g in study.grid
    )
    if size > MAX_SYSTEMS:
        yield f"grid: {size:,} combinations are over the limit of {MAX_SYSTEMS:,}."
        return
    yield from _baseline_conflicts(study)
    yield from _decision_conflicts(study)
    yield from _stopping_conflicts(study)
    # A pattern that comes from a preset may be for systems that this study does not have.
    if states_judged_systems and (systems := systems_of(with_every_seed(study))):
        for glob in study.judge.systems:
            if not any(fnmatchcase(key, glob) for key in (*systems, *([LIVE_SYSTEM] if study.service else []))):
                yield f"judge.systems: no system matches '{glob}'. {suggest(glob, systems)}"


def _baseline_conflicts(study: Study) -> Iterator[str]:
    if study.baseline:
        systems = systems_of(study)
        recipes = [key.removesuffix(f"_s{system.seed}") for key, system in systems.items() if system.mixture]
        known = [*systems, *recipes]
        if study.baseline.lower() not in map(str.lower, known):
            yield f"baseline: the study has no system '{study.baseline}'. {suggest(study.baseline, known)}"


def _decision_conflicts(study: Study) -> Iterator[str]:
    settings, metrics = study.decision, BUILT_IN_METRICS | study.metrics.custom_metrics
    if isinstance(settings.weights, dict):
        for domain in settings.weights:
            if domain not in study.corpora:
                yield f"decision.weights: the study has no domain '{domain}'. {suggest(domain, study.corpora)}"
    place = "decision.metric"
    try:
        metric = _scored_metric(study, settings.metric or DEFAULT_METRIC, metrics)
        if settings.margin is not None:
            place = "decision.margin"
            metric.check_margin(settings.margin)
        for name, value in settings.require.items():
            place = f"decision.require.{name}"
            _scored_metric(study, name, metrics).check_score(value)
    except ValueError as error:
        yield f"{place}: {error}"


def _stopping_conflicts(study: Study) -> Iterator[str]:
    for number, grid in enumerate(study.grid, start=1):
        for domain in (domain for domain in grid.domains if domain not in study.corpora):
            yield f"grid[{number}].domains: the study has no domain '{domain}'. {suggest(domain, study.corpora)}"
    judged = set(judged_systems_of(with_every_seed(study)))
    unjudged = [key for key in automatic_systems(study) if key not in judged]
    if judged and unjudged and plain_spelling(study.decision.metric or "") in FACT_METRICS:
        yield f"judge.systems: automatic seeds are chosen by the judge's scores, so it must match {unjudged[0]} too."


def _scored_metric(study: Study, written: str, metrics: Mapping[str, Metric]) -> Metric:
    """Return the metric, or raise ValueError if the study would never score it."""
    metric = metric_named(written, metrics)
    if metric.name == LIKELIHOOD and not study.metrics.likelihood:
        raise ValueError("likelihood is off. Set likelihood = true under [metrics].")
    if metric.name in BERTSCORE_METRICS and not study.metrics.bertscore_model:
        raise ValueError("BERTScore is off. Name a bertscore_model under [metrics].")
    if metric.name in FACT_METRICS and not judged_systems_of(study):
        raise ValueError(f'no system is judged, so none gets {metric.name}. Set systems = ["*"] under [judge].')
    return metric


def _scheme_conflicts(study: Study) -> Iterator[str]:
    known = [*get_args(Scheme), *study.schemes]
    for number, grid in enumerate(study.grid, start=1):
        for name in (scheme for scheme in grid.schemes if scheme not in known):
            yield f"grid[{number}].schemes: '{name}' is unknown. {suggest(name, known)} Define yours under [schemes]."
    for name, scheme in study.schemes.items():
        if name in (*get_args(Scheme), "frozen"):
            yield f"schemes.{name}: that name is built in. Choose another."
        for key, domains in (("domains", scheme.domains), ("weights", scheme.weights)):
            for domain in (domain for domain in domains or () if domain not in study.training_domains):
                if domain in study.corpora:
                    yield f"schemes.{name}.{key}: the corpus '{domain}' is test_only, so it is not trained on."
                else:
                    hint = suggest(domain, study.training_domains)
                    yield f"schemes.{name}.{key}: no corpus is named '{domain}'. {hint}"
        if scheme.weights and (lacking := [d for d in study.training_domains_of(name) if d not in scheme.weights]):
            zero = "means that its loss does not matter" if scheme.kind == "search" else "leaves a domain out"
            yield f"schemes.{name}.weights: give one for {', '.join(lacking)} too; 0 {zero}."


def _spell(location: Location) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]")
    return "".join(parts).lstrip(".")


def _key_advice(location: Location) -> str:
    key, section = str(location[-1]), _section_at(location[:-1])
    homes = [name for name in Study.model_fields if key in _keys_of(Study.model_fields[name].annotation)]
    if homes == ["training"] and section is Model:
        return f"Write it as training = {{ {key} = ... }}."
    if key in ModelGeneration.model_fields and section is Model:
        return f"Write it as generation = {{ {key} = ... }}."
    if key == "window":
        return "It belongs under [tokens] or, for writing minutes alone, under [generation]."
    if key in Study.model_fields:
        return "It belongs at the top of the file, above the first section."
    if len(homes) == 1:
        return f"It belongs under [{homes[0]}]."
    if meant := _key_meant(key, list(section.model_fields)):
        return f"Did you mean '{meant}'?"
    return f"Choose from: {some_of(list(section.model_fields), most=25)}."


def _key_meant(written: str, keys: list[str]) -> str | None:
    """Return the key that `written` misspells, shortens or is another tool's name for, or None.

    A key that merely looks similar is not suggested, because it means something else, as with min_ and max_.
    """
    words = re.split(r"[\s_-]+", written.strip().lower())
    if (other_name := _OTHER_NAMES.get("_".join(words))) in keys:
        return other_name

    def is_misspelling_of(key: str) -> bool:
        key_words = key.split("_")
        if len(key_words) != len(words):
            return SequenceMatcher(None, "".join(key_words), "".join(words)).ratio() >= 0.9
        return all(SequenceMatcher(None, a, b).ratio() >= 0.7 for a, b in zip(key_words, words, strict=True))

    nearest = get_close_matches("_".join(words), filter(is_misspelling_of, keys), n=1, cutoff=0)
    found = nearest or [key for key in keys if set(words) < set(key.split("_"))]
    return found[0] if len(found) == 1 else None


def _keys_of(annotation: Any) -> list[str]:
    return list(getattr(annotation, "model_fields", ()))


def _section_at(location: Location) -> type[BaseModel]:
    annotation: Any = Study
    for part in location:
        annotation = annotation.model_fields[part].annotation if _keys_of(annotation) else get_args(annotation)[-1]
        if NoneType in get_args(annotation):
            annotation = get_args(annotation)[0]
    section: type[BaseModel] = annotation
    return section
