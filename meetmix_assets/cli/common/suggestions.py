"""Making the commands that a message suggests work when they are pasted into the same terminal."""

import re
import shlex

_COMMAND = re.compile(r"`meetmix (\w+)([^`]*?)(?: --study [^`]*)?`")
_WORK_ON_A_FOLDER = ("sql", "plan", "report", "advise", "compare")


def pasteable(text: str, study: str | None, is_folder: bool = False) -> str:
    """Give each command the study as the user named it. With none it acts on the demo, and a report has no path."""

    def completed(found: re.Match[str]) -> str:
        option = "FILE" if is_folder and found[1] not in _WORK_ON_A_FOLDER else shlex.quote(study or "")
        return f"`meetmix {found[1]}{found[2]} --study {option}`"

    return _COMMAND.sub(completed, text) if study else text
