"""Fits a meeting into the window by cutting off the end of its transcript. Nothing else is ever cut."""

from dataclasses import dataclass

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.prompt import Prompt

# A transcript's first and last tokens can merge with the prompt's, so the count alone can be off by this much.
_BOUNDARY_SLACK = 2
_FEW_CHARACTERS_PER_TOKEN, _MANY_CHARACTERS_PER_TOKEN = 4, 6
# Cutting a text does not change how it is tokenised this many tokens or more before the cut.
_MARGIN_TOKENS = 200
_END_CHARACTERS, _END_WORDS = 300, 10


@dataclass(frozen=True)
class Fitted:
    transcript: str
    truncated: bool
    prompt_ids: list[int]
    reply_ids: list[int]

    @property
    def tokens(self) -> int:
        return len(self.prompt_ids) + len(self.reply_ids)


class Window:
    def __init__(self, encoder: ChatEncoder, prompt: Prompt, size: int) -> None:
        self._encoder, self._prompt, self._size = encoder, prompt, size
        self._overhead = len(self._encode(""))
        if self._overhead + _BOUNDARY_SLACK >= size:
            raise MeetMixError(
                f"tokens.window is {size}, but the prompt alone takes {self._overhead} tokens. Raise it."
            )

    def fit_example(self, transcript: str, summary: str) -> Fitted | None:
        """Return a training sequence, or None when the summary leaves no room for any of the transcript."""
        fitted = self._fit(transcript, self._encoder.encode_reply(summary))
        return fitted if fitted.tokens <= self._size and (fitted.transcript or not transcript) else None

    def fit_prompt(self, transcript: str) -> Fitted:
        """Return a test prompt that fits the window. The generated answer does not count towards the window."""
        return self._fit(transcript, [])

    def uncut_prompt_tokens(self, transcript: str, transcript_tokens: int) -> int:
        """Return the token count of the prompt with the whole transcript, computed from `transcript_tokens`.

        Only the transcript's two ends can merge with the prompt's tokens, so the rest is not tokenised again.
        """
        first, last = transcript[:_END_CHARACTERS], transcript[-_END_CHARACTERS:]
        # A merge can shift every token of a word, however long the word is, and a template may trim whitespace. In
        # those cases the whole prompt is tokenised.
        if min(len(first.split()), len(last.split())) < _END_WORDS or transcript != transcript.strip():
            return len(self._encode(transcript))
        return transcript_tokens + len(self._encode(first + last)) - self._encoder.count_tokens([first + last])[0]

    def _fit(self, transcript: str, reply_ids: list[int]) -> Fitted:
        room = self._size - len(reply_ids)
        # Finding where tokens start is slow, so it is skipped for a text that fits, and for the far end of a text that
        # does not.
        if len(transcript) < _FEW_CHARACTERS_PER_TOKEN * room and len(whole := self._encode(transcript)) <= room:
            return Fitted(transcript, False, whole, reply_ids)
        enough = _MANY_CHARACTERS_PER_TOKEN * (self._size + _MARGIN_TOKENS)
        starts = self._encoder.token_starts(transcript[:enough])
        if len(transcript) > enough and len(starts) < room + _MARGIN_TOKENS:
            starts = self._encoder.token_starts(transcript)
        keep = max(0, min(len(starts), room - self._overhead + _BOUNDARY_SLACK))
        while True:
            head = transcript[: starts[keep]].rstrip() if keep < len(starts) else transcript
            prompt_ids = self._encode(head)
            if len(prompt_ids) <= room or keep == 0:
                return Fitted(head, head != transcript, prompt_ids, reply_ids)
            keep = max(0, keep - (len(prompt_ids) - room))

    def _encode(self, transcript: str) -> list[int]:
        return self._encoder.encode_prompt(self._prompt.chat(transcript=transcript))
