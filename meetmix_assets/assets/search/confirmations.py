"""The full-budget runs that a search's mixture must win before it is used."""

from functools import partial

from meetmix_assets.assets.search.full_runs import full_run_step, keys_of, train_full_run
from meetmix_assets.assets.step import Built, Job
from meetmix_assets.store.outputs import Draft
from meetmix_assets.study.searches import CONFIRMATIONS


@full_run_step(keys=partial(keys_of, CONFIRMATIONS))
def confirmations(job: Job, draft: Draft) -> Built:
    """A partition is a training at the full budget on the shares of the corrected law. If they beat the obvious shares,
    it is copied as one of the scheme's first adapters.
    """
    return train_full_run(job, draft)
