"""What a layout's reader is given and returns."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from meetmix_assets.core.turns import Utterance

TIME = r"\d{1,3}:\d{1,2}(?::\d{1,2})?(?:[.,]\d+)?"
LINES_TO_RECOGNISE = 60


@dataclass(frozen=True)
class Document:
    lines: list[str]
    """Every line, blank ones too, without the spaces around it."""
    is_caption_file: bool = False
    speaker_pattern: re.Pattern[str] | None = None

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, self.lines))

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are not blank. A layout is recognised from these, so that trying them all is quick."""
        return self.filled[:LINES_TO_RECOGNISE]

    @cached_property
    def head_text(self) -> str:
        """The head as one text, with a line break before every line."""
        return "\n" + "\n".join(self.head)


@dataclass(frozen=True)
class Layout:
    fits: Callable[[Document], bool]
    read: Callable[[Document], list[Utterance]]
