"""Prompt templates: text files with `{placeholders}`."""

import re
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import read_text

Chat = list[dict[str, str]]

PROMPT_FOLDER = Path(__file__).parent / "prompts"
MAX_PROMPT_MB = 1
MAX_PROMPT_CHARACTERS = 100_000

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Prompt:
    template: str

    def chat(self, **values: str) -> Chat:
        """Fill in the placeholders and return a chat with one user message.

        They are filled in one pass, so braces in the values, and any other braces in the template, stay as text.
        """
        content = _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), self.template)
        return [{"role": "user", "content": content}]


def load_prompt(name: str, override: Path | None = None) -> Prompt:
    """Load the bundled prompt, or the user's `override` file, which must have the same placeholders."""
    bundled = read_text(PROMPT_FOLDER / f"{name}.txt", MAX_PROMPT_MB).strip()
    if override is None:
        return Prompt(bundled)
    template = read_text(override, MAX_PROMPT_MB).strip()
    if len(template) > MAX_PROMPT_CHARACTERS:
        raise MeetMixError(
            f"{override}: the {name} prompt has {len(template):,} characters, which is over the limit of "
            f"{MAX_PROMPT_CHARACTERS:,}."
        )
    for placeholder in _PLACEHOLDER.findall(bundled):
        if template.count(f"{{{placeholder}}}") != 1:
            raise MeetMixError(f"{override}: the {name} prompt must hold {{{placeholder}}} exactly once.")
    return Prompt(template)
