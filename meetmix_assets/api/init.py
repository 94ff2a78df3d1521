"""Writing a first study file for a folder of meetings."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile

from meetmix_assets.api.starting.choices import Choices, choose
from meetmix_assets.api.starting.fitting import Fit, Forecaster
from meetmix_assets.api.starting.sizing import Sizer
from meetmix_assets.api.starting.study_file import own_prompt, study_text
from meetmix_assets.api.starting.survey import SurveyedDomain, name_for, survey
from meetmix_assets.assets.data.sources import reading_folders_once
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.core.wording import counted
from meetmix_assets.engine.executors.gpus import smallest_gpu_gb
from meetmix_assets.store.folder import meetmix_home
from meetmix_assets.study import PRESETS
from meetmix_assets.study.budget import format_budget


def write_study_file(folder: Path, file: Path | None = None, hours: float | None = None) -> Path:
    """Write the file, log what was found and chosen and how long the study takes, and return the file's path."""
    folder = folder.expanduser().resolve()
    # A study with a preset's name would share that preset's results folder.
    name = name_for(file or folder, list(PRESETS))
    file = file.expanduser() if file else Path(f"{name}.toml")
    if file.exists():
        raise MeetMixError(f"{file} exists already. Remove it, or name another file with --out.")
    domains, notes = survey(folder)
    _log_meetings(domains, notes)
    gpu_gb = smallest_gpu_gb()
    whole = choose(domains, gpu_gb, bool(find_spec("vllm")))
    machine = f"a GPU of {gpu_gb:.0f} GB" if gpu_gb else "a machine with no GPU"
    text_of = partial(study_text, name, file, domains, machine=machine)
    try:
        for prompt, text in own_prompt(file, domains).items():
            if not prompt.exists():
                prompt.write_text(text, encoding="utf-8")
        with reading_folders_once():
            fit, forecast = _fit_and_forecast(whole, domains, hours, partial(_open_draft, file, text_of))
        choices = fit.choices if fit else whole
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text_of(choices, about_hours=str(fit or "")))
    except OSError as error:
        raise MeetMixError(f"{file} cannot be written: {error.strerror}.") from error

    _log_choices(choices, machine)
    log.info(forecast)
    if fit:
        (log.warning if fit.is_too_little else log.info)(str(fit))
    else:
        log.info("To size the study to the time that you have, remove the file and run `meetmix init` with --hours.")
    return file


def _fit_and_forecast(
    whole: Choices, domains: Sequence[SurveyedDomain], hours: float | None, open_study: Callable[[Choices], Workspace]
) -> tuple[Fit | None, str]:
    """Without hours to fit, a study that cannot be forecast is still written, so that the user can mend it."""
    try:
        forecaster = Forecaster(whole, open_study)
        if forecaster.caveat:
            log.warning(forecaster.caveat)
        if hours is None:
            return None, str(forecaster.run_time(whole))
        chosen = Sizer(whole, domains, forecaster.most_hours).fit(hours)
        return Fit(chosen, hours, forecaster.most_hours(chosen)), str(forecaster.run_time(chosen))
    except MeetMixError as error:
        if hours is None:
            return None, f"The study's time cannot be forecast. {error}"
        raise MeetMixError(f"The study's time cannot be forecast, so leave out --hours. {error}") from error


def _open_draft(file: Path, text_of: Callable[[Choices], str], choices: Choices) -> Workspace:
    """Open a study that is only being considered. Its paths are relative, so it must lie beside the real file."""
    with NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, prefix=".", suffix=".toml") as draft:
        draft.write(text_of(choices))
        draft.flush()
        return Workspace.at(draft.name, meetmix_home())


def _log_meetings(domains: Sequence[SurveyedDomain], notes: Sequence[str]) -> None:
    for domain in domains:
        left_out = f"; {len(domain.reading.left_out)} files left out" if domain.reading.left_out else ""
        sizes = ", ".join(f"{domain.count(split)} {split}" for split in ("train", "dev", "test"))
        unlabelled = f"; {domain.unlabelled:,} without minutes" if domain.unlabelled else ""
        log.info(f"{domain.name}: {sizes}{unlabelled}{left_out}")
    if unlabelled_count := sum(domain.unlabelled for domain in domains):
        log.info(
            f"{counted(unlabelled_count, 'transcript')} without minutes can be used in two ways. Those to test on "
            "are summarised, and judged for faithfulness. The others are trained on once a model writes their "
            "minutes: see minutes_from in the study file. Nothing is sent to an API unless you name one there."
        )
    log.info(
        "People's real names will be stored, trained on, and sent to any API that you add. To replace them first, set "
        "redact under [privacy] in the study file."
    )
    for note in (*notes, *(problem for domain in domains for problem in domain.reading.unreadable)):
        log.warning(note)


def _log_choices(choices: Choices, machine: str) -> None:
    log.info(f"Model: {choices.tier.id}. On {machine}, {choices.tier.why}.")
    if choices.budgets:
        budgets = ", ".join(map(format_budget, choices.budgets))
        log.info(
            f"Budgets: {budgets} tokens an epoch. The training meetings hold roughly {choices.training_tokens:,}. "
            f"Window: {choices.window:,}."
        )
