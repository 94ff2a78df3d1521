"""The report's section on searched mixtures: the chosen shares, the law's errors, the trade-off and the real run."""

from collections.abc import Iterator

import polars as pl
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from meetmix_assets.core.text import Text, command
from meetmix_assets.mixing.search import SIGNIFICANCE
from meetmix_assets.report.blocks import Block, Chart, ReportSection, plain_table
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.plotting import GREY, add_legend, domain_colour, panels, wrapped
from meetmix_assets.study.searches import SEARCH_CAUTION, WEIGHTED, Search, searches_of


def search_section(evidence: Evidence) -> ReportSection:
    blocks = [block for search in searches_of(evidence.study).values() for block in _blocks(evidence, search)]
    return ReportSection("search", "The search for a mixture", [SEARCH_CAUTION, *blocks] if blocks else [])


def search_outcome(evidence: Evidence, search: Search) -> str | None:
    """Return a sentence on what the search chose and what it cost, or None if it has not run."""
    found = evidence.read("searches", [search.key])
    if found.is_empty():
        return None
    runs = evidence.read("pilot_runs", [pilot.key for pilot in search.series.pilots])
    pilots = f"{len(runs)} pilots ({(runs['tokens'] * runs['epochs']).sum():,} training tokens in all)"
    shares = evidence.read("searched_shares", [search.key])["domain", "share"].rows()
    chosen = ", ".join(f"{domain} {share:.0%}" for domain, share in shares)
    if found["fell_back"].item():
        why = (
            "cannot tell mixtures apart"
            if found["p_value"].item() > SIGNIFICANCE
            else "found no gain that held at the full budget"
        )
        return f"The search {search.key} kept to its weights ({chosen}): its {pilots} {why}."
    return f"The search {search.key} chose {chosen}, from {pilots}."


def _blocks(evidence: Evidence, search: Search) -> Iterator[Block]:
    if (outcome := search_outcome(evidence, search)) is None:
        yield Text(f"The search {search.key} is missing or outdated. ", command("plan"), " says why.")
        return
    yield outcome
    shares = evidence.read("searched_shares", [search.key]).drop("search")
    yield plain_table(
        f"shares_{search.key}",
        "The chosen shares, with the range of best shares that the pilots allow, which is not a 95% interval. "
        "The search stays "
        "between the lowest and the highest allowed, which come from the pilots' range and from max_repeats. "
        "A share at one of those limits might do better beyond it.",
        shares.rename({"ci_low": "plausible_from", "ci_high": "plausible_to"}),
        1,
    )
    if len(trials := evidence.read("search_trials", [search.key]).drop("search")):
        caption = (
            "The mixtures that were tried at the full budget: the change in dev loss from the obvious mixture, as "
            "predicted beforehand and as measured. The corrected one has two seeds."
        )
        yield plain_table(f"trials_{search.key}", caption, trials, 2)
    yield _trade_off_chart(evidence, search, dict(shares["domain", "share"].rows()))
    yield plain_table(
        f"confirmation_{search.key}",
        f"Dev loss as the law predicts it, and as measured after training on {search.budget_tokens:,} tokens. The "
        "changes are from the balanced mixture. "
        "The search chose on these dev meetings, so only the comparisons on test meetings can confirm it.",
        confirmation(evidence, search),
        2,
    )
    yield plain_table(
        f"law_{search.key}",
        "The law's root mean square error in predicting each pilot's dev loss from the other pilots, and the same "
        "error if the shares are ignored.",
        evidence.read("law_errors", [search.series.key]).drop("law"),
        1,
    )
    points = evidence.read("law_points", [search.series.key]).drop("law")
    caption = "Each pilot's dev loss, and what the law predicts for it from the other pilots."
    yield plain_table(f"pilots_{search.key}", caption, points, 2, "Every pilot")


def confirmation(evidence: Evidence, search: Search) -> pl.DataFrame:
    """Return the predicted and the measured dev losses. `sql/search_confirmation.sql` gives the same rows."""
    recipe = (search.series.model, search.budget_tokens, search.series.condition)
    schemes = {
        key: system.scheme
        for key, system in evidence.systems.items()
        if system.mixture and (system.model, system.budget_tokens, system.condition) == recipe
        if evidence.study.training_domains_of(system.scheme) == evidence.study.training_domains_of(search.series.scheme)
    }
    weights = evidence.read("searched_shares", [search.key])["domain", "weight"]
    by_domain = (
        evidence.read("domain_losses", schemes)
        .filter("selected")
        .group_by("domain", scheme=pl.col("system").replace(schemes))
        .agg(seeds=pl.len(), measured_loss=pl.col("dev_loss").mean())
    )
    means = (
        by_domain.join(weights, on="domain")
        .group_by("scheme")
        .agg(pl.col("seeds").min(), (pl.col("measured_loss") * pl.col("weight")).sum(), domain=pl.lit(WEIGHTED))
    )
    measured = pl.concat([by_domain, means], how="diagonal")
    balanced = measured.filter(scheme="balanced").select("domain", balanced="measured_loss")
    return (
        evidence.read("search_predictions", [search.key])
        .join(measured, on=["scheme", "domain"], how="left", maintain_order="left")
        .join(balanced, on="domain", how="left", maintain_order="left")
        .select(
            *("scheme", "domain", "seeds", "predicted_loss", "measured_loss"),
            pl.col("change").alias("predicted_change"),
            *("ci_low", "ci_high"),
            measured_change=pl.col("measured_loss") - pl.col("balanced"),
        )
    )


def _trade_off_chart(evidence: Evidence, search: Search, chosen: dict[str, float]) -> Chart:
    rows = evidence.read("share_trade_offs", [search.key])
    colours = {d: domain_colour(d, evidence.study.domains) for d in evidence.study.domains if d in set(rows["domain"])}
    colours[WEIGHTED] = "black"
    figure, [band] = panels(1, len(chosen), most_across=2, size=(3.2, 2.6))
    for axes, (varied, share) in zip(band, chosen.items(), strict=True):
        for domain, shade in colours.items():
            line = rows.filter(varied_domain=varied, domain=domain).sort("share")
            axes.fill_between(line["share"], line["ci_low"], line["ci_high"], color=shade, alpha=0.1, linewidth=0)
            axes.plot(line["share"], line["change"], color=shade, linewidth=2 if domain == WEIGHTED else 1.2)
        axes.axvline(share, color=GREY, linestyle=":", linewidth=1)
        axes.set(xlabel=wrapped(f"share of {varied}", 36), ylabel="change in dev loss")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, [Line2D([], [], color=shade, label=domain) for domain, shade in colours.items()])
    caption = (
        "What each domain gains (below zero) or loses as one share moves from its chosen value, which is dotted. The "
        "other shares keep their ratios. These are the law's predictions, with 95% intervals."
    )
    return Chart(f"trade_off_{search.key}", caption, figure)
