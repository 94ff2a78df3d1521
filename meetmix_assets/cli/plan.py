"""`meetmix plan`: what a run would do, and how long it would take."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from meetmix_assets.cli.common.console import print_json, print_table
from meetmix_assets.cli.common.options import AsJson, Only, Seeds, StudyOption, Until, open_workspace
from meetmix_assets.cli.common.quote import print_quote
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.core.wording import duration

if TYPE_CHECKING:
    from meetmix_assets.assets.workspace import Workspace
    from meetmix_assets.store.outputs import Partition


def plan_command(
    study: StudyOption = None,
    until: Until = None,
    seeds: Seeds = None,
    only: Only = None,
    as_json: AsJson = False,
    brief: Annotated[bool, typer.Option("--brief", help="Skip the mixtures, gaps and hours.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Also check the models, GPUs and disk.")] = False,
    gpu: Annotated[
        str | None, typer.Option(metavar="TYPE", help="Print only the cost on this GPU, such as h100.")
    ] = None,
    price: Annotated[float | None, typer.Option(help="With --gpu: the price of one GPU for an hour.")] = None,
    gpus: Annotated[int | None, typer.Option(metavar="N", help="With --gpu: how many GPUs work at once.")] = None,
    api_price: Annotated[
        str | None, typer.Option(metavar="IN,OUT", help="With --gpu: an API's prices for a million tokens.")
    ] = None,
) -> None:
    """Show what `meetmix run` would build and why, what each mixture holds, what gap it can find, and its hours."""
    from meetmix_assets.api.plan import PLAN_COLUMNS, plan_rows, plan_study
    from meetmix_assets.assets.registry import STEPS
    from meetmix_assets.engine.before_running import check_before_running, warn_of_real_names, warn_of_small_pilots

    workspace = open_workspace(study)
    states = plan_study(workspace, until, seeds or (), only or ())
    if gpu is not None:
        from meetmix_assets.api.cost import quote_study

        print_quote(quote_study(workspace, list(states), gpu, price, gpus, _prices(api_price)), as_json)
    elif (price, gpus, api_price) != (None, None, None):
        raise MeetMixError("--price, --gpus and --api-price need a type of GPU, as in --gpu h100.")
    else:
        (print_json if as_json else print_table)(PLAN_COLUMNS, plan_rows(states))
    statuses = [state.status for state in states.values()]
    log.info(", ".join(f"{statuses.count(status)} {status}" for status in ("current", "missing", "outdated")))
    if any(state.status == "outdated" and STEPS[p.asset].training for p, state in states.items()):
        log.info("Outdated adapters and pilots are trained again only with `meetmix run --rebuild`.")
    warn_of_small_pilots(workspace, list(states))
    warn_of_real_names(workspace, list(states))
    if not (as_json or brief or gpu or workspace.last_check):
        try:
            print_forecast(workspace, list(states))
        except MeetMixError as error:
            log.warning(f"No mixtures or hours are shown until `meetmix run --until mixtures` can work. {error}")
    if check:
        check_before_running(workspace, list(states))
        log.info("The checks passed.")


def _prices(written: str | None) -> list[float] | None:
    try:
        return None if written is None else [float(part) for part in written.split(",")]
    except ValueError:
        raise MeetMixError(f"--api-price: '{written}' is not two numbers, as in 2.5,10.") from None


def print_forecast(workspace: "Workspace", partitions: Sequence["Partition"]) -> None:
    from meetmix_assets.api.plan import MIXTURE_COLUMNS, SMALL_CONTRAST_COLUMNS, forecast
    from meetmix_assets.study.searches import SEARCH_CAUTION

    found = forecast(workspace, partitions)
    if found.caveat:
        log.warning(found.caveat)
    if found.mixture_rows:
        print()
        print_table(MIXTURE_COLUMNS, found.mixture_rows, "Mixtures")
    if found.awaits_pruning:
        print("Pruning has not run, so the figures marked unpruned are of the unpruned transcripts.")
    if gaps := found.detectable:
        print()
        print_table(
            ("metric", "seeds", *gaps[0].gaps),
            [(g.metric, g.seeds, *(g.why_none if gap is None else gap for gap in g.gaps.values())) for g in gaps],
            "The smallest gap between two recipes that the study is likely to find",
        )
        for metric, basis in {g.metric: g.basis for g in gaps}.items():
            print(f"For {metric}, this {basis}.")
    if found.small_contrasts:
        print()
        print_table(
            SMALL_CONTRAST_COLUMNS, found.small_contrasts, "Contrasts whose overall gap is too small to be found"
        )
        print(
            f"Their adapters take {duration(found.hours_of_small_contrasts)} in all. Keep those that another question, "
            "or a single domain, needs."
        )
    if costs := found.costs:
        print()
        print_table(
            ("asset", "model", "partitions", "tokens", "tokens a second", "hours", "rate"),
            [
                (c.asset, c.model, len(c.partitions), c.tokens, round(c.tokens_per_second), c.hours, c.basis)
                for c in costs
            ],
            "Work left",
        )
    if found.run_time.most_hours:
        print(found.run_time)
    if workspace.searches:
        print(SEARCH_CAUTION)
    for sentence in found.memory:
        print(sentence)
