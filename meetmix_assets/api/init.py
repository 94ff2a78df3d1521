"""Writing a first study file for a folder of meetings."""

from importlib.util import find_spec
from pathlib import Path

from meetmix_assets.api.starting.choices import choose
from meetmix_assets.api.starting.study_file import own_prompt, study_text
from meetmix_assets.api.starting.survey import name_for, survey
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.core.wording import counted
from meetmix_assets.engine.executors.gpus import smallest_gpu_gb
from meetmix_assets.study import PRESETS
from meetmix_assets.study.budget import format_budget


def write_study_file(folder: Path, file: Path | None = None) -> Path:
    """Write the file, log what was found and chosen, and return the file's path."""
    folder = folder.expanduser().resolve()
    # A study with a preset's name would share that preset's results folder.
    name = name_for(file or folder, list(PRESETS))
    file = file.expanduser() if file else Path(f"{name}.toml")
    if file.exists():
        raise MeetMixError(f"{file} exists already. Remove it, or name another file with --out.")
    domains, notes = survey(folder)
    gpu_gb = smallest_gpu_gb()
    choices, machine = choose(domains, gpu_gb), f"a GPU of {gpu_gb:.0f} GB" if gpu_gb else "a machine with no GPU"
    try:
        for prompt, text in own_prompt(file, domains).items():
            if not prompt.exists():
                prompt.write_text(text, encoding="utf-8")
        file.write_text(study_text(name, file, domains, choices, machine, bool(find_spec("vllm"))), encoding="utf-8")
    except OSError as error:
        raise MeetMixError(f"{file} cannot be written: {error.strerror}.") from error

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
    log.info(f"Model: {choices.tier.id}. On {machine}, {choices.tier.why}.")
    if choices.budgets:
        budgets = ", ".join(map(format_budget, choices.budgets))
        log.info(
            f"Budgets: {budgets}, for about {choices.training_tokens:,} training tokens. Window: {choices.window:,}."
        )
    return file
