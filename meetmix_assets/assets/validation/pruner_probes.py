"""Tests the pruner, together with its guard, on lines for which the right decision is known."""

from meetmix_assets.assets.data.pruned_transcripts import propose, pruned_transcripts, pruner_fields
from meetmix_assets.assets.splits import domains_to_prune, language_fields, used_meetings
from meetmix_assets.assets.step import Built, Check, Job, partitions, step
from meetmix_assets.assets.validation.probing import probe_sources, store_probes
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.core.lines import Lines
from meetmix_assets.core.turns import turns_in
from meetmix_assets.evaluation.validation import probes
from meetmix_assets.evaluation.validation.probes import RELIABLE_ACCURACY
from meetmix_assets.meetings.pruning.guard import decide
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.study.grid import WHOLE_STUDY


def _fingerprint(job: Job) -> Fingerprint:
    domains = domains_to_prune(job.workspace)
    return (
        pruner_fields(job)
        | job.reads("corpora", domains, "train transcripts")
        | language_fields(job, domains, "train languages")
    )


@step(
    version=1,
    keys=lambda workspace: [WHOLE_STUDY] if domains_to_prune(workspace) else [],
    is_partitioned=False,
    upstream=lambda workspace, _key: partitions("corpora", domains_to_prune(workspace)),
    fingerprint=_fingerprint,
    checks={
        "pruning_probes": Check(f"The pruner gets {RELIABLE_ACCURACY:.0%} of the probes right."),
    },
    needs=pruned_transcripts.needs,
    makes_few_calls=True,
)
def pruner_probes(job: Job, draft: Draft) -> Built:
    """Tests the pruner on probes, which are lines that it should clearly keep or clearly delete. A row of `probes` is
    one line, and `probe_results` has the accuracy."""
    by_language = probe_sources(used_meetings(job, domain, "train") for domain in domains_to_prune(job.workspace))
    sets = list(probes.pruner_probes(by_language.get(ENGLISH, [])))  # No other language is pruned.
    excerpts = [Lines.of(turns_in(probe_set.material)) for probe_set in sets]
    proposals, _ = propose(job, draft, excerpts)
    kept = [
        [line.kept for line in decide(lines, proposed)] for lines, proposed in zip(excerpts, proposals, strict=True)
    ]
    return store_probes(job, draft, ["pruning"], [ENGLISH], sets, kept)
