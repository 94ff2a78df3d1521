"""Prompt templates: text files with `{placeholders}`."""

import re
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import read_text
from meetmix_assets.core.hashing import digest

Chat = list[dict[str, str]]

PROMPT_FOLDER = Path(__file__).parent / "prompts"
MAX_PROMPT_MB = 1
MAX_PROMPT_CHARACTERS = 100_000

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_RUBRIC_PLACEHOLDERS = ("minutes", "transcript", "reference")


@dataclass(frozen=True)
class Prompt:
    template: str
    system: str | None = None
    """A system message to send before it. It has no placeholders."""

    @property
    def digest(self) -> str:
        return digest([self.system, self.template] if self.system else self.template)

    @property
    def placeholders(self) -> list[str]:
        return _PLACEHOLDER.findall(self.template)

    def chat(self, **values: str) -> Chat:
        """Fill in the placeholders and return a chat that ends in one user message.

        They are filled in one pass, so braces in the values, and any other braces in the template, stay as text.
        """
        content = _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), self.template)
        system = [{"role": "system", "content": self.system}] if self.system else []
        return [*system, {"role": "user", "content": content}]

    def as_one_message(self) -> "Prompt":
        return Prompt(f"{self.system}\n\n{self.template}") if self.system else self


def load_prompt(name: str, override: Path | str | None = None) -> Prompt:
    """Load the bundled prompt, or the user's `override` file, which must have the same placeholders.

    No rubric and no system prompt is bundled. A system prompt's `override` may be the text itself.
    """
    bundled = "" if name in ("system", "rubric") else read_text(PROMPT_FOLDER / f"{name}.txt", MAX_PROMPT_MB).strip()
    if override is None:
        return Prompt(bundled)
    if isinstance(override, Path):
        template, what = read_text(override, MAX_PROMPT_MB).strip(), f"{override}: the {name} prompt"
    else:
        template, what = override, f"The {name} prompt"
    if len(template) > MAX_PROMPT_CHARACTERS:
        raise MeetMixError(
            f"{what} has {len(template):,} characters, which is over the limit of {MAX_PROMPT_CHARACTERS:,}."
        )
    if name == "system" and not template:
        raise MeetMixError(f"{what} is empty. Write it there, or remove system_prompt.")
    if name == "system" and "{transcript}" in template:
        raise MeetMixError(f"{what} cannot hold {{transcript}}. That belongs in the file that the key prompt names.")
    for placeholder in _PLACEHOLDER.findall(bundled):
        if template.count(f"{{{placeholder}}}") != 1:
            raise MeetMixError(f"{what} must hold {{{placeholder}}} exactly once.")
    if name == "rubric":
        _check_rubric(Prompt(template).placeholders, what)
    return Prompt(template)


def _check_rubric(placeholders: list[str], what: str) -> None:
    """A misspelt placeholder would reach the model as it is, and the model would give a score all the same."""
    for name in placeholders:
        if name not in _RUBRIC_PLACEHOLDERS:
            raise MeetMixError(
                f"{what} holds {{{name}}}, but its placeholders are {{minutes}}, {{transcript}} and {{reference}}. "
                "Use one of those, or remove the braces."
            )
        if placeholders.count(name) > 1:
            raise MeetMixError(f"{what} can hold {{{name}}} only once.")
    if "minutes" not in placeholders:
        raise MeetMixError(f"{what} must hold {{minutes}}, which stands for the minutes to rate.")
