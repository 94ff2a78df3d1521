"""One pilot: a short training whose dev losses are kept and whose weights are not."""

import polars as pl

from meetmix_assets.assets.search.pilot_mixtures import PILOT
from meetmix_assets.assets.splits import training_upstream
from meetmix_assets.assets.step import Built, Check, Job, needs_to_load, step
from meetmix_assets.assets.training.same_adapters import is_same_training, same_trainings
from meetmix_assets.assets.training.training_run import TRAINING_CHECKS, check_training, recipe_fields, train
from meetmix_assets.assets.workloads import Sizes, Workload, training_epoch
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.progress import log
from meetmix_assets.store.outputs import Draft, Fingerprint, Partition
from meetmix_assets.store.table import DOMAIN, FLOAT, INT, TEXT, table
from meetmix_assets.study.searches import pilot_training
from meetmix_assets.study.training import Training


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    return [*training_upstream(workspace.study, workspace.pilots[key].series), Partition("pilot_mixtures", key)]


def _workload(sizes: Sizes, key: str) -> Workload:
    series, drawn = sizes.workspace.pilots[key].series, sizes.current(Partition("pilot_mixtures", key))
    return training_epoch(sizes, series, drawn.manifest.metadata["tokens"] if drawn else series.budget_tokens)


def _recipe(job: Job) -> Training:
    series = job.workspace.pilots[job.key].series
    return pilot_training(job.study, series.model, series.scale)


def _fingerprint(job: Job) -> Fingerprint:
    pilot = job.workspace.pilots[job.key]
    # The field does not name the pilot, so that two searches with the same pilots have the same fingerprints.
    examples = job.inputs.digest(Partition("pilot_mixtures", job.key), "examples")
    return {**recipe_fields(job, pilot.series.model, pilot.mixture, _recipe(job)), "examples": examples}


_TABLES = {
    "pilot_runs": table(
        "One pilot, which is a small training run with which a search tries one set of shares",
        key="pilot",
        pilot=PILOT,
        base_model=(TEXT, "The hub name and commit, or the digest of a model folder"),
        examples=(INT, "Examples in one epoch"),
        tokens=(INT, "Tokens in one epoch, by the model's own tokenizer"),
        epochs=(INT, "The epochs that ran"),
        selected_epoch=(INT, "The epoch whose dev losses are kept"),
        device=(TEXT, "cpu, or the GPU's name"),
        precision=(TEXT, "The base's quantisation and the type that it computed in"),
        seconds=(FLOAT, "Time spent on the epochs and their dev passes"),
    ),
    "pilot_losses": table(
        "One pilot's dev loss in one domain",
        key="pilot domain",
        pilot=PILOT,
        domain=DOMAIN,
        before_training=(FLOAT, "The untrained model's dev loss"),
        dev_loss=(FLOAT, "The dev loss at the epoch that was kept"),
    ),
}


@step(
    version=1,
    keys=lambda workspace: list(workspace.pilots),
    upstream=_upstream,
    fingerprint=_fingerprint,
    # One poor pilot is only a point for the law to fit.
    checks={name: Check(check.description) for name, check in TRAINING_CHECKS.items()},
    needs=lambda workspace, key: needs_to_load(workspace.study, workspace.pilots[key].series.model),
    workload=_workload,
    preflight=lambda job: check_training(job, job.workspace.pilots[job.key].series.model),
    keeps_weights=False,
    accepts=is_same_training,
    # Two searches' pilots may turn out to be the same, but only once their mixtures are drawn.
    training=lambda _workspace, key: key,
    tables=_TABLES,
)
def pilots(job: Job, draft: Draft) -> Built:
    """Trains one pilot of a search, to measure each domain's dev loss under the pilot's shares. It writes no minutes,
    reads no test meeting and keeps no weights. A row of `pilot_losses` is its dev loss in one domain."""
    for partition, stored in same_trainings(job, [job.asset], {"step version": pilots.version, **_fingerprint(job)}):
        log.info(f"{partition} was trained in the same way, so its losses are copied and nothing is trained.")
        for file in stored.table_files():
            stored.read(file.stem).with_columns(pilot=pl.lit(job.key)).write_parquet(draft.folder / file.name)
        return Built(stored.manifest.digests, stored.manifest.findings, stored.manifest.metadata)

    pilot, items = job.workspace.pilots[job.key], job.input("pilot_mixtures", job.key).read("pilot_items")
    run = train(job, pilot.series.model, pilot.mixture, items, draft.scratch / "adapter", draft.scratch, _recipe(job))
    about = {**run.summary, "epochs": len(run.history.epochs), "selected_epoch": run.best.number}
    draft.write("pilot_runs", [{"pilot": job.key, **about}])
    losses = draft.write(
        "pilot_losses",
        (
            {"pilot": job.key, "domain": d, "before_training": run.history.initial_dev.by_domain[d], "dev_loss": loss}
            for d, loss in run.best.dev.by_domain.items()
        ),
    )
    return Built(findings=run.findings, metadata={**about, "losses by domain": losses.drop("pilot").to_dicts()})
