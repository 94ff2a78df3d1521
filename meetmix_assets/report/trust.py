"""How far the pruner and the judge can be trusted: probes, and the paper's Table 18 and Figures 4 and 7."""

from collections.abc import Iterator

import polars as pl
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from meetmix_assets.core.text import Text, named
from meetmix_assets.core.wording import counted
from meetmix_assets.decision.contrasts import Row
from meetmix_assets.evaluation.validation.agreement import ALL_DOMAINS, MODEL_RATERS
from meetmix_assets.report.blocks import (
    Block,
    Cell,
    Chart,
    ReportSection,
    ReportTable,
    number,
    plain_table,
    span,
)
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.plotting import GREY, add_legend, panels
from meetmix_assets.study.grid import WHOLE_STUDY

_SUBSTANTIAL_KAPPA = 0.61
_SHADES = ("black", "#999999")  # Colours are kept for schemes, budgets and domains.


def trust_section(evidence: Evidence) -> ReportSection:
    blocks: list[Block] = []
    probes = evidence.read("probe_results", [WHOLE_STUDY]).select(
        "task", "language", "n", "failed", "accuracy", "reliable"
    )
    if len(probes):
        caption = "Accuracy on probes with known answers; chance is 0.5. Passing shows no more than basic competence."
        blocks.append(plain_table("probes", caption, probes, 2))
    for sample in evidence.read("annotation_samples", [WHOLE_STUDY]).iter_rows(named=True):
        blocks += _of_sample(evidence, sample)
    return ReportSection("trust", "Can the pruner and the judge be trusted?", blocks)


def _of_sample(evidence: Evidence, sample: Row) -> Iterator[Block]:
    name = sample["sample"]
    agreement, errors, corrected = (
        evidence.read(table, [WHOLE_STUDY]).filter(sample=name).drop("status")
        for table in ("agreement", "model_errors", "corrected_scores")
    )
    of = Text("the judge's verdicts on ", named(sample["system"])) if sample["system"] else "the pruner's decisions"
    stale = "" if sample["source_is_current"] else " They have changed since, so this describes the earlier ones."
    annotators = counted(sample["annotators"], "annotator")
    yield Text(f"The sample {name} has {sample['items']:,} of ", of, f", and {annotators}.{stale}")
    pooled = agreement.filter(pl.col("n") > 0, domain=ALL_DOMAINS)
    if pooled.is_empty():
        return
    yield _kappa_chart(name, pooled)
    yield _kappa_table(name, pooled, agreement)
    shown = errors.filter(domain=ALL_DOMAINS)[
        "task", "rater", "n", "left_out", "over_accepts", "over_rejects", "lenient_share"
    ]
    caption = (
        "The model's labels compared with the annotators' consensus. An over-accept is a yes or a keep from the model "
        "that the annotators overruled."
    )
    yield plain_table(f"errors_{name}", caption, shown, 2)
    by_domain = errors.filter(pl.col("domain") != ALL_DOMAINS, rater=errors["rater"][0])
    yield _upheld_chart(name, by_domain, ("keeps", "deletions") if sample["kind"] == "pruning" else ("yes", "no"))
    columns = by_domain["task", "domain", "positives", "positives_upheld", "negatives", "negatives_upheld"]
    yield plain_table(
        f"upheld_{name}", "The model's labels that the consensus upheld.", columns, 2, "Upheld, by domain"
    )
    if len(corrected):
        caption = Text(
            "The scores of ", named(sample["system"]), ", corrected for the judge's error, with 95% intervals."
        )
        yield plain_table(f"corrected_{name}", caption, corrected.drop("sample", "system"), 2)


def _pair(a: str, b: str) -> str:
    return f"{b} and {a}" if a in MODEL_RATERS else f"{a} and {b}"


def _kappa_table(name: str, pooled: pl.DataFrame, everything: pl.DataFrame) -> ReportTable:
    groups = [
        [
            [
                *(row["task"], _pair(row["rater_a"], row["rater_b"]), f"{row['n']:,}", f"{row['left_out']:,}"),
                Cell(number(row["kappa"]), row["reason"] or span(row["ci_low"], row["ci_high"])),
                f"{row['raw_agreement']:.0%}",
            ]
            for row in task_rows.iter_rows(named=True)
        ]
        for task_rows in pooled.partition_by("task")
    ]
    header = ["task", "raters", "n", "left out", "kappa", "raw agreement"]
    caption = (
        "Cohen's kappa, with 95% bootstrap intervals. The sample is stratified, so these values do not describe "
        "any test set."
    )
    return ReportTable(f"agreement_{name}", caption, header, groups, everything, label_columns=2)


def _kappa_chart(name: str, pooled: pl.DataFrame) -> Chart:
    pairs, tasks = pooled["rater_a", "rater_b"].unique(maintain_order=True).rows(), pooled.partition_by("task")
    figure, [band] = panels(1, len(tasks), most_across=3, size=(3.4, 0.9 + 0.3 * len(pairs)))
    lowest = min(0, *pooled["kappa"].drop_nulls(), *pooled["ci_low"].drop_nulls(), 0)
    for axes, task_rows in zip(band, tasks, strict=True):
        axes.set(
            title=task_rows["task"][0],
            xlabel="Cohen's kappa",
            xlim=(lowest - 0.05, 1.05),
            ylim=(len(pairs) - 0.5, -0.5),
        )
        axes.set_yticks(range(len(pairs)), [_pair(a, b) if axes is band[0] else "" for a, b in pairs])
        axes.axvline(_SUBSTANTIAL_KAPPA, color=GREY, linestyle=":", linewidth=1)
        for a, b, kappa, low, high in task_rows.drop_nulls("kappa")[
            "rater_a", "rater_b", "kappa", "ci_low", "ci_high"
        ].rows():
            place, shade = pairs.index((a, b)), _SHADES[a in MODEL_RATERS]
            axes.plot([low, high] if low is not None else [kappa] * 2, [place] * 2, color=shade, linewidth=1.2)
            axes.plot(kappa, place, "o", color=shade, markersize=5)
    labels = ("two annotators: the ceiling", "the model and an annotator")
    handles = [Line2D([], [], color=_SHADES[n], marker="o", label=label) for n, label in enumerate(labels)]
    add_legend(figure, [*handles, Line2D([], [], color=GREY, linestyle=":", label="substantial")])
    return Chart(f"kappa_{name}", "Agreement beyond chance, with 95% bootstrap intervals.", figure)


def _upheld_chart(name: str, errors: pl.DataFrame, labels: tuple[str, str]) -> Chart:
    tasks = errors.partition_by("task")
    figure, [band] = panels(1, len(tasks), most_across=3, size=(3.4, 2.6))
    for axes, task_rows in zip(band, tasks, strict=True):
        for n, column in enumerate(("positives", "negatives")):
            places = [place + 0.38 * (n - 0.5) for place in range(len(task_rows))]
            bars = axes.bar(places, task_rows[f"{column}_upheld"].fill_null(0), 0.38, color=_SHADES[n])
            axes.bar_label(bars, list(map(str, task_rows[column])), fontsize=7)
        axes.set(title=task_rows["task"][0], ylim=(0, 1.1), ylabel="upheld" if axes is band[0] else "")
        axes.set_xticks(range(len(task_rows)), task_rows["domain"].to_list(), rotation=30, ha="right")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.axhline(0.5, color=GREY, linestyle=":", linewidth=1)
    add_legend(figure, [Patch(color=_SHADES[n], label=f"the model's {label}") for n, label in enumerate(labels)])
    return Chart(
        f"upheld_{name}",
        "The share of the model's labels that the annotators' consensus upheld. Each bar shows its number of items.",
        figure,
    )
