"""One training run on a mixture's meetings. Adapters and pilots both train through this module."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from meetmix_assets.assets.splits import training_fields, training_meetings
from meetmix_assets.assets.step import Check, Job, finding, settings_of
from meetmix_assets.assets.training.initial_dev_losses import initial_dev_losses
from meetmix_assets.assets.training.step_losses import record_step_loss
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.window import Window
from meetmix_assets.store.outputs import Finding, Fingerprint
from meetmix_assets.study import Mixture, Study
from meetmix_assets.study.training import Training
from meetmix_assets.training.recipe import Epoch, Example, History, TrainingSettings

MeetingText = tuple[str, str, str, str]
"""Domain, meeting id, transcript and summary."""

TRAINING_CHECKS = {
    "dev_loss_fell": Check("The kept epoch's dev loss is below the untrained model's.", "error"),
    "examples_fit_window": Check(
        "With this model's tokenizer, no meeting's minutes are so long that they leave no room for its transcript."
    ),
}


@dataclass(frozen=True)
class TrainingRun:
    summary: dict[str, Any]
    """The columns of `training_runs`, apart from the system."""
    history: History
    best: Epoch
    findings: dict[str, Finding]


def training_identity(study: Study, name: str, mixture: Mixture | None) -> Hashable:
    """Return a value that two trainings share if the study file alone shows that they give the same weights."""
    model = study.models[name]
    return (
        model.id,
        model.revision,
        model.prompt,
        model.system_prompt,
        study.training_of(name).model_dump_json(),
        mixture,
    )


def recipe_fields(job: Job, model: str, mixture: Mixture, training: Training | None = None) -> Fingerprint:
    """Return the fingerprint fields for everything that shapes a training run, apart from its training examples."""
    fields = {
        "model": job.model(model).identity,
        "seed": mixture.seed,
        # The two settings that are left out trade time for memory and do not change the result.
        **settings_of(
            "training",
            training or job.study.training_of(model),
            leave_out=["gradient_checkpointing", "spare_memory"],
        ),
        "tokens.window": job.study.tokens.window,
        "summary prompt": job.summary_prompt_of(model).digest,
        **({} if job.study.shuffles(mixture.scheme) else {"shuffle": False}),
    }
    for domain in job.study.training_domains_of(mixture.scheme):
        fields |= training_fields(job, mixture.condition, "dev", domain)
    return fields


def train(
    job: Job,
    model: str,
    mixture: Mixture,
    items: pl.DataFrame,
    adapter_folder: Path,
    scratch: Path,
    training: Training | None = None,
) -> TrainingRun:
    """Train on the meetings in `items`, or resume from the checkpoint in `scratch`. `training` replaces the model's."""
    from meetmix_assets.training.qlora import train_adapter

    study = job.study
    source, recipe = job.model(model), TrainingSettings(**(training or study.training_of(model)).model_dump())
    window = training_window(job, model)
    examples, train_left_out = encode(window, drawn_texts(job, mixture, items))
    dev, dev_left_out = encode(window, dev_texts(job, mixture))
    if not examples or not dev:
        raise MeetMixError(
            f"{job.key} has no {'dev' if examples else 'training'} meetings that fit tokens.window. Training needs "
            "both: the dev loss chooses the epoch to keep."
        )

    trained = train_adapter(
        source,
        examples,
        dev,
        recipe,
        mixture.seed,
        adapter_folder=adapter_folder,
        checkpoint=scratch / "checkpoint.pt",
        shuffle=study.shuffles(mixture.scheme),
        on_step=partial(record_step_loss, scratch),
        initial_dev_losses=partial(initial_dev_losses, job.workspace.folder, source, recipe, dev),
    )
    history, best = trained.history, trained.history.best(recipe)
    summary = {
        "base_model": source.identity,
        "examples": len(examples),
        "tokens": sum(example.tokens for example in examples),
        "optimiser_steps": trained.steps_per_epoch * len(history.epochs),
        "trainable_parameters": trained.trainable_parameters,
        "initial_dev_loss": history.initial_dev.pooled,
        "device": trained.device,
        "precision": trained.precision,
        "seconds": trained.seconds,
    }
    findings = {
        "dev_loss_fell": Finding(
            best.dev.pooled < history.initial_dev.pooled,
            f"The dev loss went from {history.initial_dev.pooled:.4f} before training to "
            f"{best.dev.pooled:.4f} in epoch {best.number}, which was kept.",
        ),
        "examples_fit_window": finding(
            sorted({*train_left_out, *dev_left_out}),
            "Every training and dev meeting fits.",
            "{n} meetings are left out of the losses, because their summary fills the window: {which}.",
        ),
    }
    return TrainingRun(summary, history, best, findings)


def check_training(job: Job, model: str) -> None:
    """Raise an error if the window or the recipe does not suit the model."""
    from meetmix_assets.llm.models import empty_model
    from meetmix_assets.training.packing import require_packable
    from meetmix_assets.training.targets import target_layers

    training_window(job, model)
    source, training = job.model(model), job.study.training_of(model)
    layers = empty_model(source)
    target_layers(layers, training.target_modules, source.location)
    if training.packing:
        require_packable(layers.config, source.location)


def training_window(job: Job, model: str) -> Window:
    from meetmix_assets.llm.models import require_context

    source, study = job.model(model), job.study
    require_context(source, study.tokens.window, study.generation.max_new_tokens)
    return Window(ChatEncoder.load(source), job.summary_prompt_of(model), study.tokens.window)


def drawn_texts(job: Job, mixture: Mixture, items: pl.DataFrame) -> Iterable[MeetingText]:
    """Yield the drawn meetings, truncated by the study's tokenizer so that every model trains on the same text."""
    meetings = {domain: training_meetings(job, mixture.condition, "train", domain) for domain in set(items["domain"])}
    for domain, meeting_id, kept in items.sort("position")["domain", "meeting_id", "transcript_chars"].iter_rows():
        transcript, summary = meetings[domain][meeting_id]
        yield domain, meeting_id, transcript[:kept], summary


def dev_texts(job: Job, mixture: Mixture) -> Iterable[MeetingText]:
    for domain in job.study.training_domains_of(mixture.scheme):
        for meeting_id, (transcript, summary) in training_meetings(job, mixture.condition, "dev", domain).items():
            yield domain, meeting_id, transcript, summary


def encode(window: Window, texts: Iterable[MeetingText]) -> tuple[list[Example], list[str]]:
    """Return the encoded examples and the names of the meetings that do not fit. A repeated meeting is encoded once."""
    encoded: dict[str, Example | None] = {}
    examples = []
    for domain, meeting_id, transcript, summary in texts:
        if (name := f"{domain}/{meeting_id}") not in encoded:
            fitted = window.fit_example(transcript, summary)
            encoded[name] = Example(domain, fitted.prompt_ids, fitted.reply_ids) if fitted else None
        if example := encoded[name]:
            examples.append(example)
    return examples, [name for name, example in encoded.items() if example is None]
