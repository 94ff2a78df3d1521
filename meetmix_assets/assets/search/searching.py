"""What the steps of one search share: the law with its weights and caps, and the losses of its full runs."""

from collections.abc import Mapping

import numpy as np

from meetmix_assets.assets.search.mixture_laws import law_of
from meetmix_assets.assets.step import Job
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.mixing.law import Floats
from meetmix_assets.mixing.pilot_design import share_caps
from meetmix_assets.mixing.search import ShareSearch
from meetmix_assets.store.outputs import Fingerprint, Partition
from meetmix_assets.study import Study
from meetmix_assets.study.searches import OBVIOUS, PROPOSED, Search


def obvious_shares(study: Study, search: Search) -> dict[str, float]:
    domains = study.training_domains_of(search.series.scheme)
    stated = study.schemes[search.series.scheme].weights or dict.fromkeys(domains, 1.0)
    total = sum(weight for domain, weight in stated.items() if domain in domains)
    return {domain: stated[domain] / total for domain in domains}


def quota_of(share: float, budget: int) -> int:
    """The small addition keeps equal shares from rounding to a token less than the balanced scheme gives."""
    return int(share * budget + 1e-6)


def law_fields(job: Job, search: Search) -> Fingerprint:
    series = search.series
    return {
        f"schemes.{series.scheme}.weights": job.study.schemes[series.scheme].weights,
        f"schemes.{series.scheme}.max_repeats": series.max_repeats,
        **job.reads("mixture_laws", [series.key], "points"),
    }


def full_runs_of(search: Search, *roles: str) -> list[Partition]:
    return [Partition(run.asset, run.key) for run in search.full_runs if run.role in roles]


def proposing(job: Job, search: Search, tokens: Mapping[str, int]) -> ShareSearch:
    """Return the search as the pilots alone inform it. `tokens` is the size of each domain's training meetings."""
    series, obvious = search.series, obvious_shares(job.study, search)
    law = law_of(job.input("mixture_laws", series.key).read("law_points"))
    if unmeasured := [domain for domain, weight in obvious.items() if weight and domain not in law.predicted]:
        raise MeetMixError(
            f"The pilots have no dev loss in {', '.join(unmeasured)}, because no dev meeting there fits tokens.window. "
            f"Give it a weight of 0 under schemes.{series.scheme}.weights, which keeps the pilots."
        )
    pools = {domain: tokens[domain] for domain in law.domains}
    caps = share_caps(pools, search.budget_tokens, series.max_repeats, np.array([obvious[d] for d in law.domains]))
    natural = np.array(list(pools.values())) / sum(pools.values())
    return ShareSearch(law, np.array([obvious[domain] for domain in law.predicted]), natural, caps)


def corrected(job: Job, search: Search, proposed: ShareSearch) -> ShareSearch:
    return proposed.calibrated(*(full_losses(job, search, role, proposed) for role in (OBVIOUS, PROPOSED)))


def full_losses(job: Job, search: Search, role: str, found: ShareSearch) -> Floats:
    """Return a row of dev losses for each full run with this role."""
    runs = (job.input(*run).read("domain_losses").filter("selected") for run in full_runs_of(search, role))
    by_domain = [dict(losses["domain", "dev_loss"].rows()) for losses in runs]
    return np.array([[losses[domain] for domain in found.law.predicted] for losses in by_domain])
