"""The law that is fitted to one series of pilots, and how well it predicts a pilot that it has not seen."""

import polars as pl

from meetmix_assets.assets.search.pilot_mixtures import PILOT
from meetmix_assets.assets.step import Built, Check, Job, finding, partitions, step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import rows_digest
from meetmix_assets.mixing.law import MixtureLaw, fit_mixture_law
from meetmix_assets.store.outputs import Draft, Partition
from meetmix_assets.store.table import DOMAIN, FLOAT, INT, TEXT, table

LAW = (TEXT, "The law's partition key: scheme, pilot budget and condition")


def law_of(points: pl.DataFrame) -> MixtureLaw:
    """Fit the law to rows of `law_points`. That takes milliseconds, so the points are stored and not the slopes."""
    shares, losses = (
        rows.pivot("domain", index="pilot", values=column).drop("pilot")
        for rows, column in ((points, "share"), (points.drop_nulls("dev_loss"), "dev_loss"))
    )
    return fit_mixture_law(shares, losses)


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    pilots = [pilot.key for pilot in workspace.pilot_series[key].pilots]
    return partitions("pilot_mixtures", pilots) + partitions("pilots", pilots)


_TABLES = {
    "law_points": table(
        "One data point of a mixture law: one pilot's share and dev loss in one domain",
        key="pilot domain",
        law=LAW,
        pilot=PILOT,
        domain=DOMAIN,
        share=(FLOAT, "The domain's share of the pilot's tokens"),
        dev_loss=(FLOAT, "The measured dev loss; NULL for a domain without dev meetings"),
        predicted_loss=(FLOAT, "The dev loss that a law fitted to the other pilots predicts"),
    ),
    "law_errors": table(
        "How well one mixture law, a search's regression of dev loss on shares, predicts one domain's dev loss",
        key="law domain",
        law=LAW,
        domain=DOMAIN,
        pilots=(INT, "The pilots that it is fitted to"),
        leave_one_out_error=(FLOAT, "The root mean square error in predicting each pilot from the others"),
        error_of_the_mean=(FLOAT, "The same error if the shares are ignored, and the others' mean is predicted"),
    ),
}


@step(
    version=1,
    keys=lambda workspace: list(workspace.pilot_series),
    upstream=_upstream,
    fingerprint=lambda job: job.reads_whole(_upstream(job.workspace, job.key)),
    checks={
        "law_predicts_pilots": Check(
            "In leave-one-out validation, the law predicts a pilot's loss better than the mean of the "
            "other pilots does.",
            "note",
        ),
    },
    tables=_TABLES,
)
def mixture_laws(job: Job, draft: Draft) -> Built:
    """Fits a search's mixture law to its pilots. The law is a regression that predicts each domain's dev loss from the
    domains' shares. A row of `law_errors` is its leave-one-out error in one domain."""
    pilots = [pilot.key for pilot in job.workspace.pilot_series[job.key].pilots]
    shares = pl.concat(job.input("pilot_mixtures", key).read("pilot_domains") for key in pilots)
    losses = pl.concat(job.input("pilots", key).read("pilot_losses") for key in pilots)
    points = shares.join(losses, on=["pilot", "domain"], how="left", maintain_order="left")
    points = points.select("pilot", "domain", "dev_loss", share="token_share", law=pl.lit(job.key))
    predicted = law_of(points).leave_one_out().with_columns(pilot=pl.Series(pilots))
    predicted = predicted.unpivot(index="pilot", variable_name="domain", value_name="predicted_loss")
    points = points.join(predicted, on=["pilot", "domain"], how="left", maintain_order="left")
    draft.write("law_points", points.to_dicts())

    loss, count = pl.col("dev_loss"), len(pilots)
    errors = (
        points.drop_nulls("dev_loss")
        .group_by("law", "domain", maintain_order=True)
        .agg(
            pilots=pl.len(),
            leave_one_out_error=(pl.col("predicted_loss") - loss).pow(2).mean().sqrt(),
            error_of_the_mean=loss.std(ddof=0) * count / (count - 1),
        )
    )
    draft.write("law_errors", errors.to_dicts())
    unexplained = errors.filter(pl.col("leave_one_out_error") >= pl.col("error_of_the_mean"))["domain"].to_list()
    return Built(
        digests={"points": rows_digest(points["domain", "share", "dev_loss"].rows())},
        findings={
            "law_predicts_pilots": finding(
                unexplained,
                "In every domain, the law predicts a left-out pilot better than the other pilots' mean does.",
                "The law predicts a left-out pilot no better than the other pilots' mean does, in: {which}.",
            )
        },
        metadata={"errors": errors.drop("law").to_dicts()},
    )
