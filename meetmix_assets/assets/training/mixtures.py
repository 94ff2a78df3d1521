"""One mixture: the meetings drawn under a scheme, budget, condition and seed."""

from collections.abc import Mapping
from dataclasses import asdict

from meetmix_assets.assets.lengths import Lengths, measured_lengths, window_fields, window_of
from meetmix_assets.assets.splits import training_fields, training_upstream
from meetmix_assets.assets.step import Built, Check, Job, finding, step
from meetmix_assets.assets.training.function_schemes import (
    FILES_READ,
    check_functions,
    chosen_by_function,
    function_fingerprint,
)
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import rows_digest
from meetmix_assets.mixing.allocations import ALLOCATIONS
from meetmix_assets.mixing.schemes import Pools, TrainingMeeting, draw_mixture, fill_quota, quotas_of
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Output, Partition, Row
from meetmix_assets.study import Mixture
from meetmix_assets.study.budget import ALL
from meetmix_assets.study.grid import budget_name
from meetmix_assets.study.schemes import CustomScheme
from meetmix_assets.study.searches import PilotSeries, search_for

_QUOTA_MET = 0.9


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    mixture = workspace.mixtures[key]
    shares = [Partition("searched_shares", search.key)] if (search := search_for(workspace.study, mixture)) else []
    return training_upstream(workspace.study, mixture) + shares


def searched_quotas(shares: Output) -> dict[str, int]:
    return dict(shares.read("searched_shares", "domain", "quota_tokens").rows())


def training_lengths(job: Job, drawn: Mixture | PilotSeries) -> dict[str, Lengths]:
    return {d: measured_lengths(job, drawn.condition, d) for d in job.study.training_domains_of(drawn.scheme)}


def pool_fields(job: Job, drawn: Mixture | PilotSeries) -> Fingerprint:
    """Return the fingerprint fields for everything that decides the training meetings' lengths."""
    fields = {"tokenizer": job.tokenizer().identity, **window_fields(job)}
    for domain in job.study.training_domains_of(drawn.scheme):
        fields |= training_fields(job, drawn.condition, "train", domain)
    return fields


def _fingerprint(job: Job) -> Fingerprint:
    mixture = job.workspace.mixtures[job.key]
    fields = asdict(mixture) | pool_fields(job, mixture)
    if search := search_for(job.study, mixture):
        fields |= job.reads("searched_shares", [search.key], "quotas")
    elif custom_scheme := job.study.schemes.get(mixture.scheme):
        if custom_scheme.function:
            return function_fingerprint(job, mixture, fields)
        fields |= {f"schemes.{mixture.scheme}.{key}": value for key, value in custom_scheme.parameters.items()}
        fields |= {} if custom_scheme.model_written else {f"schemes.{mixture.scheme}.model_written": False}
    return fields


def _budget_allotted(budget: int | None, quotas: dict[str, int] | None) -> Finding:
    if not budget or not quotas or sum(quotas.values()) > budget - len(quotas):
        return Finding(True, "The quotas add up to the budget.")
    return Finding(
        False,
        f"The cap on repeats allows {sum(quotas.values()):,} of the {budget:,} tokens, so this mixture is smaller than "
        "those that it is compared with. Raise max_repeats or lower the budget.",
    )


def _budget_used(budget: int, drawn: list[TrainingMeeting], pools: Pools, seed: int) -> Finding:
    """Whole meetings cannot fill a small budget, so the measure is what `balanced` fills of it from the same pool."""
    tokens = sum(meeting.tokens for meeting in drawn)
    said = f"The function chose {tokens:,} of the {budget:,} tokens"
    quotas = quotas_of("balanced", budget, pools)
    balanced = (meeting for domain, pool in pools.items() for meeting in fill_quota(pool, quotas[domain], seed))
    if tokens >= _QUOTA_MET * budget or tokens >= _QUOTA_MET * sum(meeting.tokens for meeting in balanced):
        return Finding(True, f"{said}.")
    return Finding(False, f"{said}, so this mixture is smaller than those that it is compared with.")


def examples_digest(items: list[Row]) -> str:
    return rows_digest((item["domain"], item["digest"]) for item in items)


def draw(
    mixture: Mixture,
    lengths: Mapping[str, Lengths],
    own: CustomScheme | None = None,
    searched: dict[str, int] | None = None,
) -> tuple[Pools, dict[str, int] | None, list[TrainingMeeting]]:
    """Draw a mixture. Return each domain's pool of meetings, each domain's quota, and the meetings that were drawn.

    `own` is the section under [schemes] if the mixture uses a custom scheme. `searched` holds the quotas that a search
    chose, which take the place of the scheme.
    """
    pools, quotas = pools_of(_allowed_by(own, lengths)), searched
    if quotas is None and (budget := _budget_of(mixture, lengths)):
        quotas = quotas_of(ALLOCATIONS[own.kind](**own.parameters) if own else mixture.scheme, budget, pools)
    return pools, quotas, draw_mixture(pools, quotas, mixture.seed)


def _budget_of(mixture: Mixture, lengths: Mapping[str, Lengths]) -> int | None:
    if budget_name(mixture.scheme, mixture.budget_tokens) != ALL:
        return mixture.budget_tokens
    return sum(fit["tokens"] for measured in lengths.values() for fit in measured.values() if fit)


def _allowed_by(scheme: CustomScheme | None, lengths: Mapping[str, Lengths]) -> Mapping[str, Lengths]:
    """With model_written = false, a domain in which people wrote no minutes is left out."""
    if scheme is None or scheme.model_written:
        return lengths
    kept: dict[str, Lengths] = {
        domain: {name: fit for name, fit in measured.items() if fit and not fit.get("model_written")}
        for domain, measured in lengths.items()
    }
    if not any(kept.values()):
        raise MeetMixError("A scheme has model_written = false, but people wrote the minutes of no training meeting.")
    return {domain: measured for domain, measured in kept.items() if measured}


def pools_of(lengths: Mapping[str, Lengths]) -> Pools:
    return {domain: _pool(domain, measured) for domain, measured in lengths.items()}


def _pool(domain: str, lengths: Lengths) -> list[TrainingMeeting]:
    if pool := [TrainingMeeting(domain, name, fit["tokens"]) for name, fit in lengths.items() if fit]:
        return pool
    if not lengths:
        raise MeetMixError(f'No minutes of {domain} can be trained on. `meetmix sql "FROM written_minutes"` says why.')
    raise MeetMixError(f"Every training summary of {domain} fills the window by itself. Raise tokens.window.")


def item_rows(key: str, lengths: Mapping[str, Lengths], drawn: list[TrainingMeeting]) -> list[Row]:
    return [
        {
            "mixture": key,
            "position": position,
            **vars(c),
            "model_written": False,
            **(lengths[c.domain][c.meeting_id] or {}),
        }
        for position, c in enumerate(drawn)
    ]


def domain_rows(
    key: str, lengths: Mapping[str, Lengths], quotas: dict[str, int] | None, drawn: list[TrainingMeeting]
) -> list[Row]:
    items = item_rows(key, lengths, drawn)
    return [
        {
            "mixture": key,
            "domain": domain,
            "quota_tokens": quotas.get(domain, 0) if quotas else None,
            "left_out": sum(fit is None for fit in domain_lengths.values()),
            **_contribution([item for item in items if item["domain"] == domain], items),
        }
        for domain, domain_lengths in lengths.items()
    ]


def _contribution(domain_items: list[Row], everything: list[Row]) -> Row:
    def share(column: str) -> float:
        return float(sum(item[column] for item in domain_items) / max(1, sum(item[column] for item in everything)))

    distinct = len({item["meeting_id"] for item in domain_items})
    return {
        "tokens": sum(item["tokens"] for item in domain_items),
        "draws": len(domain_items),
        "meetings": distinct,
        "model_written": sum(item["model_written"] for item in domain_items),
        "oversampling": len(domain_items) / distinct if domain_items else None,
        "truncated": sum(item["truncated"] for item in domain_items),
        "token_share": share("tokens"),
        "example_share": len(domain_items) / max(1, len(everything)),
        "summary_token_share": share("summary_tokens"),
    }


def _unmet(pools: Pools, quotas: dict[str, int], drawn: list[TrainingMeeting]) -> list[str]:
    empty, short = [], []
    for domain, quota in quotas.items():
        tokens = sum(candidate.tokens for candidate in drawn if candidate.domain == domain)
        if not tokens:
            shortest = min(candidate.tokens for candidate in pools[domain])
            empty.append(
                f"{domain} gets NO MEETINGS, as its quota of {quota:,} tokens is too small for its shortest "
                f"meeting ({shortest:,})"
            )
        elif tokens < _QUOTA_MET * quota:
            short.append(f"{domain} fills {tokens:,} of its quota of {quota:,} tokens")
    return empty + short


def _preflight(job: Job) -> None:
    window_of(job)
    check_functions(job)


@step(
    version=1,
    keys=lambda workspace: list(workspace.mixtures),
    upstream=_upstream,
    fingerprint=_fingerprint,
    preflight=_preflight,
    checks={
        "quotas_met": Check(f"Every domain has a meeting, and at least {_QUOTA_MET:.0%} of its quota."),
        "budget_allotted": Check("Neither max_repeats nor the scheme's function holds the mixture below its budget."),
        "summaries_fit_window": Check("No training meeting is left out because its summary fills the window.", "note"),
    },
)
def mixtures(job: Job, draft: Draft) -> Built:
    """Draws the training set of an adapter, with a partition for each scheme, budget, condition and seed. A row of
    `mixture_items` is one draw of a meeting."""
    mixture = job.workspace.mixtures[job.key]
    lengths = training_lengths(job, mixture)
    custom_scheme = job.study.schemes.get(mixture.scheme)
    search = search_for(job.study, mixture)
    searched = searched_quotas(job.input("searched_shares", search.key)) if search else None
    budget, of_function = _budget_of(mixture, lengths), {}
    if custom_scheme and custom_scheme.function:
        allowed = _allowed_by(custom_scheme, lengths)
        pools, quotas, budget = pools_of(allowed), None, budget or 0
        drawn, of_function[FILES_READ] = chosen_by_function(job, mixture, allowed, budget)
        allotted = _budget_used(budget, drawn, pools, mixture.seed)
    else:
        pools, quotas, drawn = draw(mixture, lengths, custom_scheme, searched)
        allotted = _budget_allotted(budget, quotas)
    weights = searched or (custom_scheme.weights if custom_scheme else None)
    wanted = {domain: quota for domain, quota in (quotas or {}).items() if not weights or weights[domain]}
    if not drawn:
        raise MeetMixError(f"The mixture {job.key} is empty: {'; '.join(_unmet(pools, wanted, []))}. Raise the budget.")
    items = item_rows(job.key, lengths, drawn)
    draft.write("mixture_items", items)
    shares = draft.write("mixture_domains", domain_rows(job.key, lengths, quotas, drawn))
    left_out = [f"{d}/{name}" for d, measured in lengths.items() for name, fit in measured.items() if not fit]
    return Built(
        digests={"examples": examples_digest(items)},
        findings={
            "quotas_met": finding(
                _unmet(pools, wanted, drawn),
                "Every domain has its share.",
                "The shares are not the scheme's: {which}. Raise the budget or lower tokens.window.",
            ),
            "budget_allotted": allotted,
            "summaries_fit_window": finding(
                left_out,
                "Every training summary leaves room for its transcript.",
                "{n} training meetings are left out, because their summary fills the window: {which}.",
            ),
        },
        metadata={
            "tokens": sum(candidate.tokens for candidate in drawn),
            "examples": len(drawn),
            "shares": shares.select("domain", "token_share", "draws").to_dicts(),
            **of_function,
        },
    )
