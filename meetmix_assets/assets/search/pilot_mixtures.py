"""The meetings that one pilot trains on."""

from collections.abc import Mapping

import numpy as np

from meetmix_assets.assets.lengths import Lengths
from meetmix_assets.assets.splits import training_upstream, used_meetings
from meetmix_assets.assets.step import Built, Job, step
from meetmix_assets.assets.training.mixtures import (
    domain_rows,
    examples_digest,
    item_rows,
    pool_fields,
    pools_of,
    training_lengths,
)
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.mixing.pilot_design import pilot_shares, share_caps, shrunk
from meetmix_assets.mixing.schemes import draw_mixture
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.store.table import DOMAIN, FLOAT, INT, MEETING, TEXT, table
from meetmix_assets.study.searches import PilotSeries

PILOT = (TEXT, "The pilot's partition key: scheme, pilot budget, condition and number")


def pool_tokens(lengths: Mapping[str, Lengths]) -> dict[str, int]:
    """Return the tokens of one pass over each domain's training meetings."""
    return {domain: sum(meeting.tokens for meeting in pool) for domain, pool in pools_of(lengths).items()}


def _fingerprint(job: Job) -> Fingerprint:
    series = job.workspace.pilots[job.key].series
    return {
        "max_repeats": series.max_repeats,
        "share of the full budget": series.scale,
        **pool_fields(job, series),
    }


def _refuse_a_search_that_must_fail(job: Job, series: PilotSeries, tokens: int) -> None:
    """Raise now the errors that would otherwise come only after every pilot is trained."""
    budget = max(search.budget_tokens for search in job.workspace.searches.values() if search.series == series)
    if tokens * series.max_repeats < budget:
        raise MeetMixError(
            f"The training meetings hold {tokens:,} tokens, so at a budget of {budget:,}, max_repeats = "
            f"{series.max_repeats:g} leaves nothing to choose. Raise the scheme's max_repeats to more than "
            f"{budget / tokens:.0f}, or lower the budget."
        )
    weights = job.study.schemes[series.scheme].weights
    for domain in job.study.training_domains_of(series.scheme):
        if (weights is None or weights[domain]) and used_meetings(job, domain, "dev").is_empty():
            raise MeetMixError(
                f"The search '{series.scheme}' judges a mixture by its dev loss, and {domain} has no dev meetings. "
                f"Give it some, or give it a weight of 0 under schemes.{series.scheme}.weights."
            )


_TABLES = {
    "pilot_items": table(
        "One draw of a meeting into a pilot's mixture",
        key="pilot position",
        pilot=PILOT,
        position=(INT, "The place in the first epoch's training order, from 0"),
        domain=DOMAIN,
        meeting_id=MEETING,
        tokens=(INT, "What the budget counts: template, transcript after truncation, summary and end token"),
        transcript_chars=(INT, "How many characters of the transcript were kept"),
    ),
    "pilot_domains": table(
        "What one domain contributes to one pilot's mixture",
        key="pilot domain",
        pilot=PILOT,
        domain=DOMAIN,
        quota_tokens=(INT, "The domain's part of the pilot's budget"),
        tokens=(INT, "The tokens drawn"),
        draws=(INT, "The examples drawn, repeats included"),
        token_share=(FLOAT, "The share of the pilot's tokens. The law is fitted to this"),
    ),
}


@step(
    version=1,
    keys=lambda workspace: list(workspace.pilots),
    upstream=lambda workspace, key: training_upstream(workspace.study, workspace.pilots[key].series),
    fingerprint=_fingerprint,
    tables=_TABLES,
)
def pilot_mixtures(job: Job, draft: Draft) -> Built:
    """Draws the training meetings of one pilot, which is a small training run with which a search tries one set of
    domain shares. A row of `pilot_items` is one draw of a meeting."""
    pilot = job.workspace.pilots[job.key]
    series, lengths = pilot.series, training_lengths(job, pilot.series)
    tokens = pool_tokens(lengths)
    _refuse_a_search_that_must_fail(job, series, sum(tokens.values()))
    natural = np.array(list(tokens.values())) / sum(tokens.values())
    scale, balanced = series.scale, np.full(len(tokens), 1 / len(tokens))
    caps = share_caps(tokens, round(series.budget_tokens / scale), series.max_repeats, allowed=balanced)
    shares = pilot_shares(pilot.number, natural, caps)[-1]
    pools = {domain: shrunk(pool, scale, pilot.mixture.seed) for domain, pool in pools_of(lengths).items()}
    quotas = {domain: int(share * series.budget_tokens) for domain, share in zip(tokens, shares, strict=True)}
    if not (drawn := draw_mixture(pools, quotas, pilot.mixture.seed)):
        raise MeetMixError(
            f"A pilot of {series.budget_tokens:,} tokens has no room for a meeting. Raise "
            f"schemes.{series.scheme}.pilot_budget."
        )
    items = item_rows(job.key, lengths, drawn)
    draft.write("pilot_items", ({"pilot": job.key, **item} for item in items))
    rows = draft.write("pilot_domains", ({"pilot": job.key, **r} for r in domain_rows(job.key, lengths, quotas, drawn)))
    return Built(
        digests={"examples": examples_digest(items)},
        metadata={"tokens": sum(m.tokens for m in drawn), "shares": rows.drop("pilot").to_dicts()},
    )
