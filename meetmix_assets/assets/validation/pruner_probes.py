"""Tests the pruner, together with its guard, on lines for which the right decision is known."""

from meetmix_assets.assets.data import pruned_transcripts
from meetmix_assets.assets.step import Built, Job, Step, partitions
from meetmix_assets.assets.validation.probing import probe_sources, store_probes
from meetmix_assets.pruning.guard import decide
from meetmix_assets.pruning.lines import Lines
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.validation.probes import RELIABLE_ACCURACY, pruner_probes

_PRUNING = pruned_transcripts.STEP


def _fingerprint(job: Job) -> Fingerprint:
    return pruned_transcripts.pruner_fields(job) | job.reads(
        "corpora", _PRUNING.keys(job.workspace), "train transcripts"
    )


def _build(job: Job, draft: Draft) -> Built:
    sets = list(pruner_probes(probe_sources(job, _PRUNING.keys(job.workspace), "train")))
    excerpts = [Lines.of(probe_set.material) for probe_set in sets]
    proposals, _ = pruned_transcripts.propose(job, draft, excerpts)
    kept = [
        [line.kept for line in decide(lines, proposed)] for lines, proposed in zip(excerpts, proposals, strict=True)
    ]
    return store_probes(job, draft, ["pruning"], sets, kept)


STEP = Step(
    asset="pruner_probes",
    description=(
        "Tests the pruner on lines for which the right decision is known. A row of `probes` is one line, and "
        "`probe_results` has the accuracy."
    ),
    group="validation",
    kinds=("duckdb", "pytorch"),
    version=1,
    keys=lambda workspace: [WHOLE_STUDY] if _PRUNING.keys(workspace) else [],
    is_partitioned=False,
    upstream=lambda workspace, _key: partitions("corpora", _PRUNING.keys(workspace)),
    fingerprint=_fingerprint,
    build=_build,
    checks={"pruning_probes": f"The pruner gets {RELIABLE_ACCURACY:.0%} of the probes right."},
    needs=_PRUNING.needs,
    makes_few_calls=True,
)
