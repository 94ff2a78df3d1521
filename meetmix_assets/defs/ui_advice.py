"""The names of the UI's jobs, and the advice that tells a user of the UI which one to launch."""

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.plan import NotCurrentError

BUILD_JOB = "build_what_is_missing"
RETRAIN_JOB = "retrain_outdated_adapters"


def advice_for(needs_retraining: bool) -> str:
    if needs_retraining:
        return (
            f"This needs training again, which costs GPU time. To do that, click Jobs, {RETRAIN_JOB}, Launchpad and "
            "Launch Run. The old result is kept, and comes back if you undo the change."
        )
    return f"To build it, and whatever it needs, click Jobs, {BUILD_JOB}, Launchpad and Launch Run."


def message_in_the_ui(error: MeetMixError) -> str:
    """Return the error's message, with what to click in place of what to type."""
    return f"{error.problem} {advice_for(error.needs_retraining)}" if isinstance(error, NotCurrentError) else str(error)
