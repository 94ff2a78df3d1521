"""Exporting an adapter with its prompt and a model card, a mixture's examples, the test transcripts or the scores."""

from pathlib import Path

import polars as pl

from meetmix_assets.api.chosen_system import chosen_system
from meetmix_assets.api.exports.mixture import write_mixture
from meetmix_assets.api.exports.scores import write_scores_folder
from meetmix_assets.api.exports.transcripts import TEST_TRANSCRIPTS, write_test_transcripts
from meetmix_assets.assets.answers.comparing import estimates, score_partitions, scoreboard, system_of
from meetmix_assets.assets.data.sources import licence_of
from meetmix_assets.assets.evaluation.seed_choice import failed_checks
from meetmix_assets.assets.splits import taught_domains
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.training.adapters import checked_adapter_folder
from meetmix_assets.assets.training.frozen import transcript_digest
from meetmix_assets.assets.training.learnt_texts import meetings_gone, texts_in_study, texts_learnt
from meetmix_assets.assets.training.trained_on import mixture_behind, transcripts_behind
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.paths import filling
from meetmix_assets.core.progress import log
from meetmix_assets.decision.decide import decide_study
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.meetings.audit.sketches import sketch_of
from meetmix_assets.report.card import MERGE_PROMPT_FILE, ModelCard
from meetmix_assets.store.outputs import Output, Partition
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study.frozen import PROMPT_FILE, RECORD_FILE, SYSTEM_PROMPT_FILE, ExportRecord


def export_system_or_mixture(
    workspace: Workspace, name: str, folder: Path, merge: bool = False, allow_removed_meetings: bool = False
) -> None:
    wanted = name.strip().lower()
    if write := {TEST_TRANSCRIPTS: write_test_transcripts, "scores": write_scores_folder}.get(wanted):
        if merge:
            raise MeetMixError(f"--merge is for an adapter. Leave it out to export the {wanted}.")
        with filling(folder) as unfinished:
            write(workspace, unfinished)
    elif mixture := next((key for key in workspace.mixtures if key.lower() == wanted), None):
        if merge:
            raise MeetMixError(f"--merge is for an adapter, and {mixture} is a mixture. Put a model's name before it.")
        with filling(folder) as unfinished:
            write_mixture(workspace, mixture, unfinished)
    else:
        export_system(workspace, name, folder, merge, allow_removed_meetings)


def export_system(
    workspace: Workspace, system: str, folder: Path, merge: bool = False, allow_removed_meetings: bool = False
) -> None:
    """Write a system's adapter, prompt and model card to `folder`. A failed export leaves no partial folder."""
    job, adapter = chosen_system(workspace, system)
    if job.system.frozen:
        raise MeetMixError(f"{job.key} is a folder already: {job.study.frozen[job.system.frozen].path}.")
    if adapter is None:
        raise MeetMixError(f"{job.key} has no adapter to export. Serve {job.study.models[job.system.model].id} itself.")
    if not allow_removed_meetings:
        _refuse_if_trained_on_removed_meetings(job, adapter)
    from meetmix_assets.api.exports.serving import write_serving_files
    from meetmix_assets.api.exports.weights import write_model_files

    with filling(folder) as unfinished:
        card = _card(job, adapter, merge)
        write_model_files(
            card.base, checked_adapter_folder(adapter), unfinished, merge, job.study.generation.max_new_tokens
        )
        prompt = job.prompt("summary")
        (unfinished / PROMPT_FILE).write_text(prompt.template, encoding="utf-8")
        if prompt.system:
            (unfinished / SYSTEM_PROMPT_FILE).write_text(prompt.system, encoding="utf-8")
        (unfinished / MERGE_PROMPT_FILE).write_text(job.prompt("merge").template, encoding="utf-8")
        (unfinished / "README.md").write_text(card.text(), encoding="utf-8")
        (unfinished / RECORD_FILE).write_text(_record(job, adapter).model_dump_json(indent=1), encoding="utf-8")
        write_serving_files(unfinished, prompt, card.serving)
    if card.licence_warning:
        log.warning(card.licence_warning)


def _record(job: Job, adapter: Output) -> ExportRecord:
    study, model, transcripts = job.study, job.system.model, transcripts_behind(job.workspace.outputs, adapter)
    return ExportRecord(
        engine="vllm" if study.models[model].engine == "vllm" else "transformers",
        window=study.generation_window(model),
        long_meetings="merge" if study.merges_long_meetings(model) else "truncate",
        learnt_from=None if transcripts is None else sorted(map(transcript_digest, transcripts)),
        study=study.name,
        texts_learnt=sorted(texts_learnt(job.workspace, adapter)) or None,
        sketches=None if transcripts is None else sorted(map(sketch_of, transcripts)),
        base_weights=job.pins.weights_of(job.model(model)),
    )


def _refuse_if_trained_on_removed_meetings(job: Job, adapter: Output) -> None:
    if job.inputs.current(Partition("adapters", job.key)):
        return
    if removed := meetings_gone(texts_learnt(job.workspace, adapter), texts_in_study(job)):
        raise MeetMixError(
            f"{job.key} was trained on meetings that have since been removed or edited ({some_of(removed)}), and could "
            "repeat their old text. Train it again with `meetmix run --rebuild`, or pass --allow-removed-meetings."
        )


def _model_written(job: Job, adapter: Output) -> dict[str, int]:
    mixture = mixture_behind(job.workspace.outputs, adapter)
    rows = mixture.read("mixture_domains").to_dicts() if mixture else []
    return {row["domain"]: row["model_written"] for row in rows if row.get("model_written")}


def _card(job: Job, adapter: Output, merge: bool) -> ModelCard:
    from meetmix_assets.llm.models import dtype_name, pick_dtype

    def rows(table: str, *wanted: Partition) -> pl.DataFrame:
        outputs = filter(None, map(job.inputs.current, wanted))
        return pl.concat([TABLES[table].frame([]), *(output.read(table) for output in outputs)], how="diagonal")

    workspace, system = job.workspace, job.system
    is_current = job.inputs.current(Partition("adapters", job.key)) is not None
    scored = [key for key in (job.key, f"{system.model}_zero-shot") if key in workspace.systems and is_current]
    mixture = [Partition("mixtures", system.mixture.key)] if system.mixture and is_current else []
    trained_on = adapter.read("domain_losses").drop_nulls("train_loss")["domain"].unique().sort()
    ran_in = rows("predictions", Partition("predictions", job.key))["precision"].first() if is_current else None
    scored_dtype = str(ran_in).rpartition("+")[2] if ran_in else None
    board = scoreboard(job)
    return ModelCard(
        study=job.study,
        system=system,
        base=job.model(system.model),
        is_merged=merge,
        end_of_turn=ChatEncoder.load(job.model(system.model)).end_of_turn,
        dtype=scored_dtype or dtype_name(pick_dtype()),
        vllm_dtype=scored_dtype if job.study.models[system.model].engine == "vllm" else None,
        training={
            k.removeprefix("training."): v for k, v in adapter.manifest.fingerprint.items() if k.startswith("training.")
        },
        mixture=rows("mixture_domains", *mixture),
        scores=estimates(job, (p for p in score_partitions(workspace) if system_of(p) in scored)),
        licences={domain: licence_of(workspace, domain) for domain in trained_on},
        decision=decide_study(job.study, board),
        unreliable=board.unreliable,
        examples=adapter.read("training_runs", "examples")["examples"].item(),
        metrics=board.metrics,
        teachers={d: job.study.models[str(job.study.corpora[d].minutes_from)].id for d in taught_domains(job.study)},
        model_written=_model_written(job, adapter),
        failed_checks=failed_checks(job, job.key, adapter),
    )
