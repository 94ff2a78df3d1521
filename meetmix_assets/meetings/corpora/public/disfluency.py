"""Turning the words of one dialogue act into fluent text."""

from collections.abc import Iterable

PUNCTUATION = frozenset(".,?!:")

# Backchannels such as "mm-hmm" are answers as often as noise, so they are left to the pruner.
_FILLED_PAUSES = frozenset({"uh", "um", "uhm", "er", "erm", "eh"})

# Only words that are never doubled on purpose: not "that that", "had had", "very very" or "two two".
_STUTTERED = frozenset(
    "a an and are at but can for from i i'm if it it's my of or our she so the there they this to we we're "  # noqa: SIM905
    "what when which with you you're your".split()
)


def fluent_text(tokens: Iterable[str]) -> str:
    """Drops filled pauses, stuttered function words and the punctuation that they leave stranded."""
    kept: list[str] = []
    for token in tokens:
        word = token.lower()
        if not word or word in _FILLED_PAUSES:
            continue
        if token in PUNCTUATION:
            if kept and kept[-1] == ",":
                kept.pop()
            if kept and kept[-1] not in PUNCTUATION:
                kept.append(token)
        elif not (word in _STUTTERED and kept and kept[-1].lower() == word):
            kept.append(token)
    text = "".join(token if token in PUNCTUATION else f" {token}" for token in kept).strip()
    return text if any(character.isalnum() for character in text) else ""
