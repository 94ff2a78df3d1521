"""The meetmix command."""

import io
import sys

from meetmix_assets.errors import MeetMixError
from meetmix_assets.progress import log, log_to_standard_error

USER_MISTAKE = 2


def main() -> None:
    from meetmix_assets.cli.commands import app

    log_to_standard_error()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="meetmix")
    except MeetMixError as error:
        log.error(str(error))
        sys.exit(USER_MISTAKE)
