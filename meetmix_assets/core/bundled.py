"""Files that live at the top of the repository and are copied into the wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
