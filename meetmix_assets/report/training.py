"""The report's sections on the training mixtures and the losses (the paper's Figure 6 and Table 17)."""

from collections import defaultdict

import polars as pl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from meetmix_assets.report.blocks import Block, Chart, ReportSection, number, plain_table
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.plotting import GREY, add_legend, budget_colour, domain_colour, panels, wrapped
from meetmix_assets.study import System, mixtures_of
from meetmix_assets.study.budget import format_budget


def losses_section(evidence: Evidence) -> ReportSection:
    epochs, runs = (evidence.read(table, evidence.systems) for table in ("training_epochs", "training_runs"))
    if runs.is_empty():
        return ReportSection("losses", "Losses")
    by_model = defaultdict(list)
    for key in runs["system"]:
        by_model[evidence.systems[key].model].append(evidence.systems[key])
    initial = dict(runs["system", "initial_dev_loss"].rows())
    budgets = sorted({evidence.systems[key].budget_tokens or 0 for key in initial})
    blocks: list[Block] = [_loss_chart(systems, epochs, initial, budgets) for systems in by_model.values()]

    losses = evidence.read("domain_losses", evidence.systems)
    before = losses.filter(epoch=0).select("system", "domain", before_training="dev_loss")
    kept = losses.filter("selected").join(before, on=["system", "domain"], maintain_order="left")
    columns = kept.select("system", "domain", "epoch", "before_training", "dev_loss")
    caption = "Each adapter's dev loss by domain, before training and at the epoch that was kept."
    blocks.append(plain_table("dev_losses", caption, columns, 2, "Dev losses by domain"))
    return ReportSection("losses", "Losses", blocks)


def mixtures_section(evidence: Evidence) -> ReportSection:
    shares = evidence.read("mixture_domains", mixtures_of(evidence.study))
    if shares.is_empty():
        return ReportSection("mixtures", "Mixtures")
    caption = "What each domain contributes to each mixture. Oversampling is the draws per distinct meeting."
    table = plain_table("mixtures", caption, shares.drop("quota_tokens", "left_out"), 2, "Every mixture by domain")
    return ReportSection("mixtures", "Mixtures", [_composition_chart(evidence, shares), table])


def _loss_chart(systems: list[System], epochs: pl.DataFrame, initial: dict[str, float], budgets: list[int]) -> Chart:
    cells = list(dict.fromkeys((system.scheme, system.condition) for system in systems))
    model, starts = systems[0].model, [initial[system.key] for system in systems]
    # With three or more epochs, the untrained model's loss is left out, because the drop from it would flatten the rest
    # of the curve.
    first = 0 if max(epochs["epoch"]) < 3 else 1
    figure, [band] = panels(1, len(cells), most_across=2, size=(3.25, 2.6))
    for axes, cell in zip(band, cells, strict=True):
        axes.set(title=wrapped(", ".join(map(str, cell)), 36), xlabel="epoch", ylabel="loss")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if axes is not band[0]:
            axes.sharey(band[0])
    for system in systems:
        axes, history = (
            band[cells.index((system.scheme, system.condition))],
            epochs.filter(system=system.key).sort("epoch"),
        )
        shade = budget_colour(system.budget_tokens or 0, budgets)
        axes.plot(history["epoch"], history["train_loss"], ".:", color=shade, alpha=0.5, linewidth=1)
        dev = [initial[system.key], *history["dev_loss"]]
        axes.plot(range(first, len(dev)), dev[first:], ".-", color=shade, linewidth=1.2)
        kept = history.filter("selected")
        axes.plot(kept["epoch"], kept["dev_loss"], "*", color=shade, markersize=11, mec="black", mew=0.5, zorder=3)
    add_legend(
        figure,
        [
            *(
                Line2D([], [], color=budget_colour(b, budgets), label=format_budget(b) if b else "no fixed budget")
                for b in budgets
                if any((system.budget_tokens or 0) == b for system in systems)
            ),
            Line2D([], [], color=GREY, marker=".", label="dev"),
            Line2D([], [], color=GREY, marker=".", linestyle=":", alpha=0.5, label="train"),
            Line2D([], [], color=GREY, marker="*", markersize=10, linestyle="", label="kept"),
        ],
    )
    before = " to ".join(dict.fromkeys(map(number, (min(starts), max(starts)))))
    caption = f"{model}: a line for each adapter, with a star on the epoch kept. The dev loss began at {before}."
    return Chart(f"losses_{model}", caption, figure)


def _composition_chart(evidence: Evidence, shares: pl.DataFrame) -> Chart:
    """Chart each domain's share of each mixture. Seeds hardly change the shares, so only the first seed is shown."""
    first_seeds: dict[str, str] = {}
    for key in shares["mixture"].unique(maintain_order=True):
        first_seeds.setdefault(key.rpartition("_")[0], key)
    keys, domains = list(first_seeds.values()), [d for d in evidence.study.domains if d in set(shares["domain"])]
    by_examples = evidence.study.training.loss_mean == "examples"
    columns = {
        "token_share": "share of tokens",
        "example_share" if by_examples else "summary_token_share": "weight in the loss",
    }
    labels = [wrapped(key, 30) for key in keys]
    lines = len(keys) * max(len(label.splitlines()) for label in labels)
    figure = Figure(figsize=(6.5, 1.3 + 0.24 * lines), layout="constrained")
    for axes, (column, title) in zip(figure.subplots(1, 2, sharey=True), columns.items(), strict=True):
        found = {(mixture, domain): share for mixture, domain, share in shares["mixture", "domain", column].rows()}
        for n, domain in enumerate(domains):
            starts = [sum(found.get((key, earlier), 0) for earlier in domains[:n]) for key in keys]
            axes.barh(
                labels,
                [found.get((key, domain), 0) for key in keys],
                left=starts,
                color=domain_colour(domain, evidence.study.domains),
                edgecolor="white",
                lw=0.4,
            )
        axes.set(title=title, xlim=(0, 1), ylim=(len(keys) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, [Patch(color=domain_colour(d, evidence.study.domains), label=d) for d in domains])
    unit = "examples" if by_examples else "summary tokens"
    return Chart(
        "mixtures",
        f"Each recipe's first seed is shown. A domain's weight in the loss is its share of the {unit}.",
        figure,
    )
