"""The full-budget runs that correct a search's law."""

from functools import partial

from meetmix_assets.assets.search.full_runs import full_run_step, keys_of, train_full_run
from meetmix_assets.assets.step import Built, Job
from meetmix_assets.store.outputs import Draft
from meetmix_assets.study.searches import CALIBRATIONS


@full_run_step(keys=partial(keys_of, CALIBRATIONS))
def calibrations(job: Job, draft: Draft) -> Built:
    """A partition is a training at the full budget, on the obvious shares or on those that the pilots propose. Their
    rows of `domain_losses` correct the law.
    """
    return train_full_run(job, draft)
