"""The shares that one search chooses for one budget, with their intervals, predicted losses and trade-offs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from meetmix_assets.assets.search.mixture_laws import LAW, law_of
from meetmix_assets.assets.search.pilot_mixtures import pool_fields, pool_tokens, training_lengths
from meetmix_assets.assets.splits import training_upstream
from meetmix_assets.assets.step import Built, Check, Job, step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest
from meetmix_assets.mixing.law import Floats
from meetmix_assets.mixing.pilot_design import share_caps
from meetmix_assets.mixing.search import Prediction, ShareSearch
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Partition
from meetmix_assets.store.table import BOOL, DOMAIN, FLOAT, INT, TEXT, table
from meetmix_assets.study.searches import WEIGHTED, Search

Row = dict[str, Any]

_SEARCH = (TEXT, "The search's partition key: scheme, budget and condition")
_DOMAIN_OR_MEAN = (TEXT, f"A domain; or {WEIGHTED}, for the mean under the search's weights")
_PREDICTED = (FLOAT, "The dev loss that the law predicts at the pilots' budget")
_CHANGE_LOW = (FLOAT, "The lower end of the change's 95% credible interval")
_CHANGE_HIGH = (FLOAT, "The upper end of the change's 95% credible interval")


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    series = workspace.searches[key].series
    return [*training_upstream(workspace.study, series.condition), Partition("mixture_laws", series.key)]


def _fingerprint(job: Job) -> Fingerprint:
    series = job.workspace.searches[job.key].series
    return {
        "model": job.model(series.model).identity,
        f"schemes.{series.scheme}.model": series.model,
        f"schemes.{series.scheme}.weights": job.study.schemes[series.scheme].weights,
        f"schemes.{series.scheme}.max_repeats": series.max_repeats,
        **pool_fields(job, series.condition),
        **job.reads("mixture_laws", [series.key], "points"),
    }


def _share_search(job: Job, search: Search, tokens: Mapping[str, int]) -> ShareSearch:
    series = search.series
    law = law_of(job.input("mixture_laws", series.key).read("law_points"))
    stated = job.study.schemes[series.scheme].weights or dict.fromkeys(law.domains, 1.0)
    if unmeasured := [domain for domain, weight in stated.items() if weight and domain not in law.predicted]:
        raise MeetMixError(
            f"The pilots have no dev loss in {', '.join(unmeasured)}, because no dev meeting there fits tokens.window. "
            f"Give it a weight of 0 under schemes.{series.scheme}.weights, which keeps the pilots."
        )
    weights, pools = np.array([stated[d] for d in law.predicted]), {domain: tokens[domain] for domain in law.domains}
    natural = np.array(list(pools.values())) / sum(pools.values())
    return ShareSearch(
        law, weights / weights.sum(), natural, share_caps(pools, search.budget_tokens, series.max_repeats)
    )


def _share_rows(search: Search, found: ShareSearch, tokens: Mapping[str, int]) -> Iterator[Row]:
    weights, (low, high) = dict(zip(found.law.predicted, found.weights, strict=True)), found.share_intervals()
    for n, domain in enumerate(found.law.domains):
        # The small addition keeps equal shares from rounding to a token less than the balanced scheme gives.
        quota = int(found.shares[n] * search.budget_tokens + 1e-6)
        yield {
            "search": search.key,
            "domain": domain,
            "weight": weights.get(domain, 0.0),
            "share": found.shares[n],
            "ci_low": low[n],
            "ci_high": high[n],
            "lowest_allowed": found.bounds[0][n],
            "highest_allowed": found.bounds[1][n],
            "quota_tokens": quota,
            "repeats": quota / tokens[domain],
        }


def _predictions(search: Search, found: ShareSearch) -> Iterator[Row]:
    balanced = np.full(len(found.natural), 1 / len(found.natural))
    mixtures: dict[str, Floats] = {search.series.scheme: found.shares, "balanced": balanced, "natural": found.natural}
    for scheme, shares in mixtures.items():
        for row in _by_domain(found, found.predict(shares, against=balanced)):
            yield {"search": search.key, "scheme": scheme, **row}


def _trade_offs(search: Search, found: ShareSearch) -> Iterator[Row]:
    for position, varied in enumerate(found.law.domains):
        for shares in found.trade_off(position):
            for row in _by_domain(found, found.predict(shares, against=found.shares)):
                yield {"search": search.key, "varied_domain": varied, "share": shares[position], **row}


def _by_domain(found: ShareSearch, prediction: Prediction) -> Iterator[Row]:
    for n, domain in enumerate([*found.law.predicted, WEIGHTED]):
        yield {
            "domain": domain,
            "predicted_loss": prediction.loss[n],
            "change": prediction.change[n],
            "ci_low": prediction.change_low[n],
            "ci_high": prediction.change_high[n],
        }


def _keys(workspace: Workspace) -> list[str]:
    return list(workspace.searches)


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
        p_value=(FLOAT, "How often the law fits this well when the pilots' losses are shuffled"),
        fell_back=(BOOL, "True if p_value is over 0.05, so that the shares are balanced and not the law's"),
    ),
    "searched_shares": table(
        "The share that one search chose for one domain",
        key="search domain",
        search=_SEARCH,
        domain=DOMAIN,
        weight=(FLOAT, "How much the domain's dev loss counted. The weights add up to 1"),
        share=(FLOAT, "The chosen share of the budget"),
        ci_low=(
            FLOAT,
            "The lower end of the 95% credible interval of the best allowed share, at the pilots' budget",
        ),
        ci_high=(
            FLOAT,
            "The upper end of the 95% credible interval of the best allowed share, at the pilots' budget",
        ),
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
    keys=_keys,
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={
        "pilots_tell_mixtures_apart": Check(
            "The pilots' dev losses depend on their shares, so the search did not fall back."
        ),
        "pilots_large_enough": Check("The pilots have at least a tenth of the budget that the shares are chosen for."),
    },
    tables=_TABLES,
)
def searched_shares(job: Job, draft: Draft) -> Built:
    """A partition is a searched scheme at one budget and condition. A row of `searched_shares` is the share that the
    law chose for one domain, with its interval.
    """
    search = job.workspace.searches[job.key]
    series, tokens = search.series, pool_tokens(training_lengths(job, search.series.condition))
    found = _share_search(job, search, tokens)
    shares = draft.write("searched_shares", _share_rows(search, found, tokens))
    draft.write("search_predictions", _predictions(search, found))
    draft.write("share_trade_offs", _trade_offs(search, found))
    about = {
        "scheme": series.scheme,
        "model": series.model,
        "budget_tokens": search.budget_tokens,
        "condition": series.condition,
        "law": series.key,
        "p_value": found.p_value,
        "fell_back": not found.tells_mixtures_apart,
    }
    draft.write("searches", [{"search": job.key, **about}])
    told = f"The pilots' dev losses depend on their shares (p = {found.p_value:.2g})."
    capped = ", as far as max_repeats allows" if np.ptp(found.shares) else ""
    untold = (
        f"The pilots cannot tell mixtures apart (p = {found.p_value:.2g}), so the search falls back to balanced"
        f"{capped}. Raise pilots or pilot_budget."
    )
    return Built(
        digests={"quotas": digest(shares["domain", "quota_tokens"].rows())},
        findings={
            "pilots_tell_mixtures_apart": Finding(not about["fell_back"], untold if about["fell_back"] else told),
            "pilots_large_enough": Finding(
                search.size_warning is None, search.size_warning or "The pilots have a tenth of the budget or more."
            ),
        },
        metadata={**about, "shares": shares.drop("search").to_dicts()},
    )
