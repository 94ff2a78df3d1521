"""Removes the thinking that a reasoning model does before it answers. Every engine does it here."""

THINKING_TAGS = (
    ("<think>", "</think>"),
    ("<|channel>", "<channel|>"),
    ("[THINK]", "[/THINK]"),
    ("<thought>", "</thought>"),
)
"""What Qwen and DeepSeek, Gemma 4, Mistral, and Google's API put around their thinking."""


def without_thinking(text: str) -> str:
    """An end tag alone closes thinking too, because some chat templates write the start tag themselves."""
    for start, end in THINKING_TAGS:
        text = text.rpartition(end)[2].strip()
        if text.startswith(start):  # The answer was cut off before the thinking ended.
            return ""
    return text
