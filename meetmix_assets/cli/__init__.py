"""The meetmix command."""

import io
import sys

from meetmix_assets.cli.common.console import USER_MISTAKE
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import explaining_exhaustion, was_interrupted
from meetmix_assets.core.progress import log, log_to_standard_error
from meetmix_assets.store.folder import meetmix_home

INTERRUPTED = 130


def main() -> None:
    log_to_standard_error()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from meetmix_assets.cli.commands import app

        with explaining_exhaustion(meetmix_home()):
            app(prog_name="meetmix")
    except BaseException as error:
        # DuckDB and some other libraries turn Ctrl-C into an error of their own.
        if was_interrupted(error) and not isinstance(error, SystemExit):
            sys.exit(INTERRUPTED)
        if not isinstance(error, MeetMixError):
            raise
        log.error(str(error))
        sys.exit(USER_MISTAKE)
