"""The full-budget runs that correct a search's law."""

from functools import partial

from meetmix_assets.assets.search.full_runs import full_run_step, keys_of, train_full_run
from meetmix_assets.assets.step import Built, Job
from meetmix_assets.store.outputs import Draft
from meetmix_assets.study.searches import CALIBRATIONS


@full_run_step(keys=partial(keys_of, CALIBRATIONS))
def calibrations(job: Job, draft: Draft) -> Built:
    """Trains at the full budget, to correct the size of the effects that a search's pilots predict. A partition is one
    run, either on the shares that the pilots propose or on the obvious shares, which equal the scheme's weights. Its
    dev losses are in `domain_losses`."""
    return train_full_run(job, draft)
