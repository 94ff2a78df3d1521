"""Writes a meeting's minutes from the start of its transcript, or from all of it by chunk-and-merge."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.summarising.parts import even_groups, split_transcript
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import Answer, Answerer, Request
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.llm.window import Window

# The heading above a part's minutes, with the tokens that can merge or split at its ends.
_TOKENS_AROUND_A_PART = 16
_FEWEST_TOKENS_FOR_A_PART = 8


class PromptTooLongError(MeetMixError):
    """The model's context is shorter than the window. Only a server can tell us so late."""


@dataclass
class WrittenMinutes:
    transcript_chars: int
    parts: int
    answers: list[Answer] = field(default_factory=list)
    """Every answer that went into the minutes, in order. The last one is the minutes."""
    cut_parts: int = 0
    """How many minutes of parts were cut at their limit before they were merged."""
    empty_parts: int = 0
    unanswered_parts: int = 0
    """Those of the empty parts that a server may fill if it is asked again. A refusal is an answer."""

    @property
    def final(self) -> Answer:
        return self.answers[-1]


class Summariser:
    def __init__(
        self,
        encoder: ChatEncoder,
        prompt: Prompt,
        window: int,
        max_new_tokens: int,
        merge: Prompt | None = None,
        is_served: bool = False,
    ) -> None:
        """Without `merge`, the end of a long transcript is cut off.

        With it, the filled `merge` takes the transcript's place in `prompt`. So the merged minutes follow the user's
        own instructions, and an adapter sees the prompt that it was trained on. If the model `is_served`,
        `encoder` is another model's, whose chat template need not take a system message.
        """
        self.encoder, self._prompt, self._merge, self._max_new_tokens = encoder, prompt, merge, max_new_tokens
        self._counted = prompt.as_one_message() if is_served else prompt
        self.window = Window(encoder, self._counted, window)
        self._room = window - self._prompt_tokens("")
        self._room_to_merge = window - self._prompt_tokens(self._to_merge([]))
        # Any two parts' minutes must fit the window together, or the rounds would never end.
        self._most_to_merge = self._room_to_merge // 2 - _TOKENS_AROUND_A_PART

    def require_room_to_merge(self) -> None:
        if self._merge and self._most_to_merge < _FEWEST_TOKENS_FOR_A_PART:
            raise MeetMixError("The window has no room to merge the parts of a long meeting. Raise generation.window.")

    def write(self, engine: Answerer, transcripts: Sequence[str]) -> list[WrittenMinutes]:
        """Each round is one batch for all the meetings. A transcript that fits gets the same request either way."""
        inputs = dict(enumerate(map(self._parts_of, transcripts)))
        written = [
            WrittenMinutes(len(transcript if self._merge else parts[0]), len(parts))
            for transcript, parts in zip(transcripts, inputs.values(), strict=True)
        ]
        label = "minutes"
        while inputs:
            answers = self._ask(engine, inputs, transcripts, label)
            for number, found in answers.items():
                written[number].answers += found
            merges = {n: self._merges_of(found, written[n]) for n, found in answers.items() if len(found) > 1}
            inputs, label = {number: texts for number, texts in merges.items() if texts}, "merging minutes"
        return written

    def _parts_of(self, transcript: str) -> list[str]:
        if not self._merge:
            return [self.window.fit_prompt(transcript).transcript]
        return split_transcript(transcript, self.encoder, self._room, self._fits)

    def _ask(
        self, engine: Answerer, inputs: dict[int, list[str]], transcripts: Sequence[str], label: str
    ) -> dict[int, list[Answer]]:
        if any(len(texts) > 1 for texts in inputs.values()):
            self.require_room_to_merge()
        limit_of_a_part = min(self._max_new_tokens, self._most_to_merge)
        requests = [
            Request(
                self._prompt.chat(transcript=text),
                limit_of_a_part if len(texts) > 1 else self._max_new_tokens,
                source=transcripts[number],
                is_usable=_is_usable,
            )
            for number, texts in inputs.items()
            for text in texts
        ]
        answers = engine.answer(requests, label)
        if overflows := sum(answer.finish_reason == "overflow" for answer in answers):
            raise PromptTooLongError(f"{overflows:,} of {len(answers):,} prompts do not fit the context")
        in_order = iter(answers)
        return {number: [next(in_order) for _ in texts] for number, texts in inputs.items()}

    def _merges_of(self, answers: list[Answer], minutes: WrittenMinutes) -> list[str]:
        """Return the next round's inputs, which are fewer than `answers`. There are none if every answer is empty."""
        filled = [answer for answer in answers if answer.text]
        texts = [self._shortened(answer.text) for answer in filled]
        minutes.empty_parts += len(answers) - len(filled)
        minutes.unanswered_parts += sum(not _is_usable(answer) for answer in answers)
        minutes.cut_parts += sum(a.finish_reason == "length" or a.text != t for a, t in zip(filled, texts, strict=True))
        sizes = [tokens + _TOKENS_AROUND_A_PART for tokens in self.encoder.count_tokens(texts)]
        return [self._to_merge(texts[group]) for group in even_groups(sizes, self._room_to_merge)] if texts else []

    def _shortened(self, text: str) -> str:
        """An answer can be over its limit here, because a server counts with another tokenizer."""
        starts = self.encoder.token_starts(text)
        return text[: starts[self._most_to_merge]] if len(starts) > self._most_to_merge else text

    def _to_merge(self, texts: Sequence[str]) -> str:
        listed = "\n\n".join(f"Part {number}:\n{text}" for number, text in enumerate(texts, start=1))
        return self._merge.chat(minutes=listed)[0]["content"] if self._merge else listed

    def _fits(self, text: str) -> bool:
        return not self.window.fit_prompt(text).truncated

    def _prompt_tokens(self, text: str) -> int:
        return len(self.encoder.encode_prompt(self._counted.chat(transcript=text)))


def _is_usable(answer: Answer) -> bool:
    return bool(answer.text) or answer.finish_reason != "stop"
