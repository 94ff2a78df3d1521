"""The full-budget runs that a search's mixture must win before it is used."""

from functools import partial

from meetmix_assets.assets.search.full_runs import full_run_step, keys_of, train_full_run
from meetmix_assets.assets.step import Built, Job
from meetmix_assets.store.outputs import Draft
from meetmix_assets.study.searches import CONFIRMATIONS


@full_run_step(keys=partial(keys_of, CONFIRMATIONS))
def confirmations(job: Job, draft: Draft) -> Built:
    """Trains at the full budget on the shares that a search proposes after its calibrations. If those shares beat the
    obvious ones, these runs are copied as the scheme's first adapters."""
    return train_full_run(job, draft)
