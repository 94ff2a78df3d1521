"""One QLoRA adapter: a model trained on a mixture."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from meetmix_assets.assets.lengths import window_fields
from meetmix_assets.assets.splits import training_fields, training_meetings, training_upstream
from meetmix_assets.assets.step import Built, Job, Step, finding, needs_to_load, settings_of
from meetmix_assets.assets.training.same_adapters import copy_same_adapter, is_same_training
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.adapter import adapter_digest
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Output, Partition, damaged
from meetmix_assets.study import Mixture
from meetmix_assets.training.recipe import Example, History, Losses, TrainingSettings

if TYPE_CHECKING:
    from meetmix_assets.llm.window import Window

ADAPTER_FOLDER = "adapter"

MeetingText = tuple[str, str, str, str]
"""Domain, meeting id, transcript and summary."""


def checked_adapter_folder(adapter: Output) -> Path:
    """Return the adapter's PEFT folder, after checking that it holds the files that were trained and scored."""
    folder = adapter.folder / ADAPTER_FOLDER
    try:
        if adapter_digest(folder) != adapter.manifest.digests["weights"]:
            raise ValueError("its weights or settings are not those that training wrote")
    except (OSError, ValueError) as error:
        raise damaged(folder, error) from error
    return folder


def adapter_of(job: Job) -> Path | None:
    """Return the checked adapter folder of the job's system, or None for a zero-shot model."""
    return checked_adapter_folder(job.input("adapters", job.key)) if job.system.mixture else None


def _mixture_of(workspace: Workspace, key: str) -> Mixture:
    mixture = workspace.systems[key].mixture
    assert mixture is not None, "only systems with a mixture are partitions of adapters"
    return mixture


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    mixture = _mixture_of(workspace, key)
    return [*training_upstream(workspace.study, mixture.condition), Partition("mixtures", mixture.key)]


def _fingerprint(job: Job) -> Fingerprint:
    mixture = _mixture_of(job.workspace, job.key)
    fields = {
        "model": job.model(job.system.model).identity,
        "seed": mixture.seed,
        # The two settings that are left out trade time for memory and do not change the result.
        **settings_of("training", job.study.training, leave_out=["gradient_checkpointing", "spare_memory"]),
        **window_fields(job),
        **job.reads("mixtures", [mixture.key], "examples"),
    }
    for domain in job.study.training_domains:
        fields |= training_fields(job, mixture.condition, "dev", domain)
    return fields


def _build(job: Job, draft: Draft) -> Built:
    return copy_same_adapter(job, draft, {"step version": STEP.version, **_fingerprint(job)}) or _train(job, draft)


def _train(job: Job, draft: Draft) -> Built:
    from meetmix_assets.llm.encoding import ChatEncoder
    from meetmix_assets.llm.models import require_context
    from meetmix_assets.llm.window import Window
    from meetmix_assets.training.qlora import train_adapter

    study, mixture = job.study, _mixture_of(job.workspace, job.key)
    source, recipe = job.model(job.system.model), TrainingSettings(**study.training.model_dump())
    require_context(source, study.tokens.window, study.generation.max_new_tokens)
    window = Window(ChatEncoder.load(source), job.prompt("summary"), study.tokens.window)
    train, train_left_out = _encode(window, train_texts(job, mixture))
    dev, dev_left_out = dev_examples(job, window)
    if not train or not dev:
        raise MeetMixError(
            f"{job.key} has no {'dev' if train else 'training'} meetings that fit tokens.window. Training needs "
            "both: the dev loss chooses the epoch to keep."
        )

    trained = train_adapter(
        source,
        train,
        dev,
        recipe,
        mixture.seed,
        adapter_folder=draft.folder / ADAPTER_FOLDER,
        checkpoint=draft.scratch / "checkpoint.pt",
    )
    history, best = trained.history, trained.history.best(recipe)
    run = {
        "base_model": source.identity,
        "examples": len(train),
        "tokens": sum(example.tokens for example in train),
        "optimiser_steps": trained.steps_per_epoch * len(history.epochs),
        "trainable_parameters": trained.trainable_parameters,
        "initial_dev_loss": history.initial_dev.pooled,
        "device": trained.device,
        "precision": trained.precision,
        "seconds": trained.seconds,
    }
    draft.write("training_runs", [{"system": job.key, **run}])
    losses = _write_losses(job, draft, history, best.number)
    return Built(
        digests={"weights": adapter_digest(draft.folder / ADAPTER_FOLDER)},
        findings={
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
        },
        metadata={**run, "selected epoch": best.number, "dev loss": best.dev.pooled, **losses},
    )


def dev_examples(job: Job, window: "Window") -> tuple[list[Example], list[str]]:
    return _encode(window, dev_texts(job, _mixture_of(job.workspace, job.key)))


def train_texts(job: Job, mixture: Mixture) -> Iterable[MeetingText]:
    """Yield the mixture's meetings, truncated by the study's tokenizer so that every model trains on the same text."""
    meetings = {d: training_meetings(job, mixture.condition, "train", d) for d in job.study.training_domains}
    items = job.input("mixtures", mixture.key).read("mixture_items").sort("position")
    for domain, meeting_id, kept in items["domain", "meeting_id", "transcript_chars"].iter_rows():
        transcript, summary = meetings[domain][meeting_id]
        yield domain, meeting_id, transcript[:kept], summary


def dev_texts(job: Job, mixture: Mixture) -> Iterable[MeetingText]:
    for domain in job.study.training_domains:
        for meeting_id, (transcript, summary) in training_meetings(job, mixture.condition, "dev", domain).items():
            yield domain, meeting_id, transcript, summary


def _encode(window: "Window", texts: Iterable[MeetingText]) -> tuple[list[Example], list[str]]:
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


def _write_losses(job: Job, draft: Draft, history: History, selected: int) -> dict[str, object]:
    epochs = draft.write(
        "training_epochs",
        (
            {
                "system": job.key,
                "epoch": epoch.number,
                "train_loss": epoch.train.pooled,
                "dev_loss": epoch.dev.pooled,
                "dev_macro_loss": epoch.dev.macro,
                "selected": epoch.number == selected,
            }
            for epoch in history.epochs
        ),
    )
    stages: list[tuple[int, dict[str, float], Losses]] = [(0, {}, history.initial_dev)]
    stages += [(epoch.number, epoch.train.by_domain, epoch.dev) for epoch in history.epochs]
    domains = draft.write(
        "domain_losses",
        (
            {
                "system": job.key,
                "epoch": number,
                "domain": domain,
                "train_loss": train.get(domain),
                "dev_loss": dev.by_domain.get(domain),
                "selected": number == selected,
            }
            for number, train, dev in stages
            for domain in job.study.training_domains
        ),
    )
    return {"losses": epochs.drop("system").to_dicts(), "losses by domain": domains.drop("system").to_dicts()}


STEP = Step(
    asset="adapters",
    description=(
        "A partition is a model trained on a mixture with QLoRA, kept at its best epoch. A row of `training_epochs` "
        "is one epoch's losses. Retraining an outdated adapter needs `rebuild: true`."
    ),
    group="training",
    kinds=("duckdb", "huggingface", "pytorch"),
    version=1,
    keys=lambda workspace: [key for key, system in workspace.systems.items() if system.mixture],
    upstream=_upstream,
    fingerprint=_fingerprint,
    build=_build,
    checks={
        "dev_loss_fell": "The kept epoch's dev loss is below the untrained model's.",
        "examples_fit_window": "With this model's tokenizer, no summary fills the window.",
    },
    needs=needs_to_load,
    accepts=is_same_training,
    needs_rebuild_flag=True,
    uses_engine=False,
)
