"""Minutes that repeat themselves, as greedy decoding of a weak model often does."""

from meetmix_assets.core.language import with_spaces

_RUN = 4
_MIN_WORDS = 20


def is_looping(text: str) -> bool:
    """Whether most of the text's runs of four words repeat an earlier run."""
    words = with_spaces(text).lower().split()
    runs = [tuple(words[start : start + _RUN]) for start in range(len(words) - _RUN + 1)]
    return len(words) >= _MIN_WORDS and 2 * len(set(runs)) < len(runs)
