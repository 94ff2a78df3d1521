"""The shares that one search chooses for one budget, with their intervals, predicted losses and trade-offs."""

from collections.abc import Iterator, Mapping

import numpy as np

from meetmix_assets.assets.search.mixture_laws import LAW
from meetmix_assets.assets.search.pilot_mixtures import pool_tokens
from meetmix_assets.assets.search.searching import corrected, full_losses, full_runs_of, law_fields, proposing, quota_of
from meetmix_assets.assets.splits import training_upstream
from meetmix_assets.assets.step import Built, Check, Job, step
from meetmix_assets.assets.training.mixtures import pool_fields, training_lengths
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest
from meetmix_assets.mixing.calibration import is_confirmed
from meetmix_assets.mixing.law import Floats
from meetmix_assets.mixing.search import Prediction, ShareSearch
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Partition, Row
from meetmix_assets.store.table import BOOL, DOMAIN, FLOAT, INT, TEXT, table
from meetmix_assets.study.searches import CORRECTED, OBVIOUS, PROPOSED, WEIGHTED, Search

_SEARCH = (TEXT, "The search's partition key: scheme, budget and condition")
_DOMAIN_OR_MEAN = (TEXT, f"A domain; or {WEIGHTED}, for the mean under the search's weights")
_PREDICTED = (FLOAT, "The dev loss that the law predicts, as the full runs have corrected it")
_CHANGE_LOW = (FLOAT, "The lower end of the change's 95% interval")
_CHANGE_HIGH = (FLOAT, "The upper end of the change's 95% interval")


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    search = workspace.searches[key]
    law = Partition("mixture_laws", search.series.key)
    return [
        *training_upstream(workspace.study, search.series),
        law,
        *full_runs_of(search, OBVIOUS, PROPOSED, CORRECTED),
    ]


def _fingerprint(job: Job) -> Fingerprint:
    search = job.workspace.searches[job.key]
    series = search.series
    return {
        "model": job.model(series.model).identity,
        f"schemes.{series.scheme}.model": series.model,
        **law_fields(job, search),
        **pool_fields(job, series),
        **job.reads_whole(full_runs_of(search, OBVIOUS, PROPOSED, CORRECTED)),
    }


def _share_rows(search: Search, found: ShareSearch, chosen: Floats, tokens: Mapping[str, int]) -> Iterator[Row]:
    low, high = found.share_ranges()
    for n, domain in enumerate(found.law.domains):
        quota = quota_of(chosen[n], search.budget_tokens)
        yield {
            "search": search.key,
            "domain": domain,
            "weight": found.obvious[n],
            "share": chosen[n],
            "ci_low": min(low[n], chosen[n]),
            "ci_high": max(high[n], chosen[n]),
            "lowest_allowed": found.bounds[0][n],
            "highest_allowed": found.bounds[1][n],
            "quota_tokens": quota,
            "repeats": quota / tokens[domain],
        }


def _predictions(search: Search, found: ShareSearch, chosen: Floats) -> Iterator[Row]:
    balanced = np.full(len(found.natural), 1 / len(found.natural))
    mixtures: dict[str, Floats] = {search.series.scheme: chosen, "balanced": balanced, "natural": found.natural}
    for scheme, shares in mixtures.items():
        for row in _by_domain(found, found.predict(shares, against=balanced)):
            yield {"search": search.key, "scheme": scheme, **row}


def _trade_offs(search: Search, found: ShareSearch, chosen: Floats) -> Iterator[Row]:
    for position, varied in enumerate(found.law.domains):
        for shares in found.trade_off(chosen, position):
            for row in _by_domain(found, found.predict(shares, against=chosen)):
                yield {"search": search.key, "varied_domain": varied, "share": shares[position], **row}


def _trials(job: Job, search: Search, proposed: ShareSearch, found: ShareSearch) -> Iterator[Row]:
    """Set what the law predicted before each full run beside what that run then measured."""
    obvious = full_losses(job, search, OBVIOUS, found).mean(axis=0)
    for role, before in ((PROPOSED, proposed), (CORRECTED, found)):
        changes = full_losses(job, search, role, found).mean(axis=0) - obvious
        shares = dict(zip(found.law.domains, before.shares, strict=True))
        predicted = _by_domain(found, before.predict(before.shares, against=found.obvious))
        for row, measured in zip(predicted, [*changes, changes @ found.weights], strict=True):
            about = {"search": search.key, "trial": role, "share": shares.get(row["domain"])}
            yield about | row | {"measured_change": measured}


def _by_domain(found: ShareSearch, prediction: Prediction) -> Iterator[Row]:
    for n, domain in enumerate([*found.law.predicted, WEIGHTED]):
        yield {
            "domain": domain,
            "predicted_loss": prediction.loss[n],
            "change": prediction.change[n],
            "ci_low": prediction.change_low[n],
            "ci_high": prediction.change_high[n],
        }


_TABLES = {
    "searches": table(
        "One search: a scheme of the kind search, at one budget and condition",
        key="search",
        search=_SEARCH,
        scheme=(TEXT, "The scheme's name under [schemes]"),
        model=(TEXT, "The model that the pilots trained"),
        budget_tokens=(INT, "The budget that the shares are chosen for"),
        condition=(TEXT, "pruned or unpruned training transcripts"),
        law=LAW,
        p_value=(
            FLOAT,
            "The permutation test's p-value: how often the law fits this well when the pilots' losses are shuffled",
        ),
        fell_back=(
            BOOL,
            "True if no other shares did better at the full budget, so that the shares equal the scheme's weights",
        ),
    ),
    "searched_shares": table(
        "The share that one search chose for one domain",
        key="search domain",
        search=_SEARCH,
        domain=DOMAIN,
        weight=(FLOAT, "How much the domain's dev loss counted. The weights add up to 1"),
        share=(FLOAT, "The chosen share of the budget"),
        ci_low=(FLOAT, "The lowest best share among the fits that the pilots allow. The range is not a 95% interval"),
        ci_high=(FLOAT, "The highest best share among those fits"),
        lowest_allowed=(FLOAT, "The lowest share that the pilots covered"),
        highest_allowed=(FLOAT, "The highest share that the pilots covered and max_repeats allows"),
        quota_tokens=(INT, "The share in tokens"),
        repeats=(FLOAT, "The quota divided by the tokens of the domain's training meetings"),
    ),
    "search_predictions": table(
        "What one search's law predicts for its own mixture, the balanced one or the natural one",
        key="search scheme domain",
        search=_SEARCH,
        scheme=(TEXT, "The searched scheme, balanced or natural"),
        domain=_DOMAIN_OR_MEAN,
        predicted_loss=_PREDICTED,
        change=(FLOAT, "predicted_loss minus that of the balanced mixture; below 0 is better"),
        ci_low=_CHANGE_LOW,
        ci_high=_CHANGE_HIGH,
    ),
    "search_trials": table(
        "One domain of a mixture that a search tried at the full budget, against shares that equal the "
        "scheme's weights",
        key="search trial domain",
        search=_SEARCH,
        trial=(
            TEXT,
            "proposed, for the shares from the pilots alone; or corrected, for those chosen after the calibration runs",
        ),
        domain=_DOMAIN_OR_MEAN,
        share=(FLOAT, "The domain's share in the trial"),
        change=(FLOAT, "The change in dev loss that was predicted before the trial; below 0 is better"),
        ci_low=_CHANGE_LOW,
        ci_high=_CHANGE_HIGH,
        measured_change=(FLOAT, "The change in dev loss that the trial measured"),
    ),
    "share_trade_offs": table(
        "What one domain gains or loses when one share is moved from its chosen value",
        key="search varied_domain share domain",
        search=_SEARCH,
        varied_domain=(TEXT, "The domain whose share is moved. The other shares keep their ratios"),
        share=(FLOAT, "Its share, within the range that the pilots covered; max_repeats may not allow it"),
        domain=_DOMAIN_OR_MEAN,
        predicted_loss=_PREDICTED,
        change=(FLOAT, "predicted_loss minus that of the chosen mixture; below 0 is better"),
        ci_low=_CHANGE_LOW,
        ci_high=_CHANGE_HIGH,
    ),
}


@step(
    version=1,
    keys=lambda workspace: list(workspace.searches),
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={
        "pilots_tell_mixtures_apart": Check(
            "The pilots' dev losses depend on their shares, so the search has something to try."
        ),
        "pilots_large_enough": Check("The pilots have at least a tenth of the budget that the shares are chosen for."),
    },
    tables=_TABLES,
)
def searched_shares(job: Job, draft: Draft) -> Built:
    """Chooses a search's final shares, with a partition for each budget and condition. A row of `searched_shares` is
    one domain's share. The shares equal the scheme's weights, unless others did better at the full budget."""
    search = job.workspace.searches[job.key]
    series, tokens = search.series, pool_tokens(training_lengths(job, search.series))
    proposed = proposing(job, search, tokens)
    found = corrected(job, search, proposed)
    tried, obvious = (full_losses(job, search, role, found) for role in (CORRECTED, OBVIOUS))
    is_better = is_confirmed(tried, obvious, found.weights)
    chosen = found.shares if is_better else found.obvious
    shares = draft.write("searched_shares", _share_rows(search, found, chosen, tokens))
    draft.write("search_predictions", _predictions(search, found, chosen))
    draft.write("share_trade_offs", _trade_offs(search, found, chosen))
    draft.write("search_trials", _trials(job, search, proposed, found))
    about = {
        "scheme": series.scheme,
        "model": series.model,
        "budget_tokens": search.budget_tokens,
        "condition": series.condition,
        "law": series.key,
        "p_value": found.p_value,
        "fell_back": not is_better,
    }
    draft.write("searches", [{"search": job.key, **about}])
    told = f"The pilots' dev losses depend on their shares (p = {found.p_value:.2g})."
    untold = (
        f"The pilots cannot tell mixtures apart (p = {found.p_value:.2g}), so the shares stay equal to the scheme's "
        "weights. Raise pilots or pilot_budget."
    )
    return Built(
        digests={"quotas": digest(shares["domain", "quota_tokens"].rows())},
        findings={
            "pilots_tell_mixtures_apart": Finding(
                found.tells_mixtures_apart, told if found.tells_mixtures_apart else untold
            ),
            "pilots_large_enough": Finding(
                search.size_warning is None, search.size_warning or "The pilots have a tenth of the budget or more."
            ),
        },
        metadata={**about, "shares": shares.drop("search").to_dicts()},
    )
