"""`meetmix rehearse`: try the hardest work of each model before a study is paid for."""

import json
from dataclasses import asdict

import typer

from meetmix_assets.cli.common.console import USER_MISTAKE, print_table
from meetmix_assets.cli.common.options import AsJson, Only, StudyOption, open_workspace
from meetmix_assets.core.progress import log


def rehearse_command(
    study: StudyOption = None,
    only: Only = None,
    as_json: AsJson = False,
) -> None:
    """Try the study briefly before you pay for all of it.

    It runs each model's most demanding step on a few meetings, on the machine or cluster that the study uses. It keeps
    only the measured speeds, which `meetmix plan` then uses.
    """
    from meetmix_assets.api.rehearse import rehearse_study

    results = rehearse_study(open_workspace(study), only or ())
    if as_json:
        print(json.dumps(list(map(asdict, results)), indent=2))
    else:
        print_table(
            ("model", "task", "result", "device", "peak GB", "tokens a second", "seconds", "tried"),
            [
                [
                    *(r.model, r.task, "FAILED" if r.problem else "passed", r.device or ""),
                    "" if r.peak_gb is None else f"{r.peak_gb:.1f}",
                    *("" if value is None else round(value) for value in (r.tokens_per_second, r.seconds)),
                    r.tried or "",
                ]
                for r in results
            ],
        )
    for result in (result for result in results if result.problem):
        log.error(f"{result.model} {result.task}: {result.problem}".strip())
    if any(result.problem for result in results):
        raise typer.Exit(USER_MISTAKE)
    log.info("Every trial passed. `meetmix plan` now uses the measured speeds.")
