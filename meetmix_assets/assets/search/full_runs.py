"""A search's training at the full budget. It is an adapter in all but name, and can be copied to one or from one."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial

from meetmix_assets.assets.search.pilot_mixtures import pool_tokens
from meetmix_assets.assets.search.searching import (
    corrected,
    full_runs_of,
    law_fields,
    obvious_shares,
    proposing,
    quota_of,
)
from meetmix_assets.assets.splits import training_upstream
from meetmix_assets.assets.step import Built, Check, Job, needs_to_load, step
from meetmix_assets.assets.training.adapters import adapters, train_or_copy
from meetmix_assets.assets.training.mixtures import (
    domain_rows,
    draw,
    examples_digest,
    item_rows,
    pool_fields,
    training_lengths,
)
from meetmix_assets.assets.training.same_adapters import EXAMPLES_FIELD, training_digest
from meetmix_assets.assets.training.training_run import (
    TRAINING_CHECKS,
    check_training,
    recipe_fields,
    training_identity,
)
from meetmix_assets.assets.workloads import Sizes, Workload, training_epoch
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.outputs import Draft, Fingerprint, Partition
from meetmix_assets.study.searches import CORRECTED, OBVIOUS, PROPOSED, FullRun


def keys_of(asset: str, workspace: Workspace) -> list[str]:
    return [key for key, run in workspace.full_runs.items() if run.asset == asset]


def _calibrations_behind(run: FullRun) -> list[Partition]:
    return full_runs_of(run.search, OBVIOUS, PROPOSED) if run.role == CORRECTED else []


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    """Even the obvious run waits for the law, so that a search which must fail trains nothing at the full budget."""
    run = workspace.full_runs[key]
    law = Partition("mixture_laws", run.search.series.key)
    return [*training_upstream(workspace.study, run.mixture), law, *_calibrations_behind(run)]


def _fingerprint(job: Job) -> Fingerprint:
    run = job.workspace.full_runs[job.key]
    of_pools = pool_fields(job, run.mixture)
    of_shares = (
        {"shares": obvious_shares(job.study, run.search)} if run.role == OBVIOUS else law_fields(job, run.search)
    )
    return {
        "the study's summary prompt": of_pools.pop("summary prompt"),
        **of_pools,
        **of_shares,
        **recipe_fields(job, run.search.series.model, run.mixture),
        **job.reads_whole(_calibrations_behind(run)),
    }


def _workload(sizes: Sizes, key: str) -> Workload:
    search = sizes.workspace.full_runs[key].search
    return training_epoch(sizes, search.series, search.budget_tokens)


def _training(workspace: Workspace, key: str) -> Hashable:
    study, run = workspace.study, workspace.full_runs[key]
    shares = obvious_shares(study, run.search)
    is_balanced = len(set(shares.values())) == 1 and list(shares) == study.training_domains
    if run.role != OBVIOUS or not is_balanced or not study.shuffles(run.mixture.scheme):
        return key
    return training_identity(study, run.search.series.model, replace(run.mixture, scheme="balanced"))


def _shares(job: Job, run: FullRun, tokens: Mapping[str, int]) -> dict[str, float]:
    found = proposing(job, run.search, tokens)
    if run.role == CORRECTED:
        found = corrected(job, run.search, found)
    return dict(zip(found.law.domains, found.obvious if run.role == OBVIOUS else found.shares, strict=True))


def train_full_run(job: Job, draft: Draft) -> Built:
    run = job.workspace.full_runs[job.key]
    lengths, model = training_lengths(job, run.mixture), run.search.series.model
    shares = _shares(job, run, pool_tokens(lengths))
    quotas = {domain: quota_of(share, run.search.budget_tokens) for domain, share in shares.items()}
    if not (drawn := draw(run.mixture, lengths, searched=quotas)[2]):
        raise MeetMixError(f"The budget of {run.search.key} has no room for a meeting. Raise it.")
    rows = item_rows(job.key, lengths, drawn)
    items = draft.write("mixture_items", rows)
    draft.write("mixture_domains", domain_rows(job.key, lengths, quotas, drawn))
    as_adapter = {
        "step version": adapters.version,
        **recipe_fields(job, model, run.mixture),
        EXAMPLES_FIELD: examples_digest(rows),
    }
    built = train_or_copy(job, draft, model, run.mixture, items, as_adapter)
    return replace(built, digests=built.digests | {"training": training_digest(as_adapter)})


full_run_step = partial(
    step,
    version=1,
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={name: Check(check.description) for name, check in TRAINING_CHECKS.items()},
    needs=lambda workspace, key: needs_to_load(workspace.study, workspace.full_runs[key].search.series.model),
    workload=_workload,
    preflight=lambda job: check_training(job, job.workspace.full_runs[job.key].search.series.model),
    training=_training,
)
