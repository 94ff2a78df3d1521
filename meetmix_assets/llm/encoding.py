"""Encodes chats as tokens and decodes replies. Training and every engine use it, so their prompts are the same."""

import functools
import json
import re
from collections.abc import Sequence
from datetime import date
from itertools import groupby
from typing import Any

from jinja2 import TemplateError
from tokenizers import AddedToken, Tokenizer

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.prompt import Chat
from meetmix_assets.llm.thinking import THINKING_TAGS, without_thinking
from meetmix_assets.llm.tokenizer import load_tokenizer_of

# Unicode noncharacters, which are set aside for a program's own use.
_MARK = "\ufdd0"
_BREAK = "\ufdd1"

_LOOKS_LIKE_A_TAG = re.compile(r"[<\[].+[>\]]")
_TEXTS_AT_ONCE = 64

# Llama 3's template writes today's date into every prompt. The template's fallback date is used instead.
_FIXED_DATE = date(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")


class ChatEncoder:
    """Encodes as `apply_chat_template` does, except that a control token spelt out in a message stays text.

    It uses a copy of the tokenizer that recognises a control token only when a marker character precedes it, and it
    marks only the control tokens that the template wrote. The whole prompt is still tokenised in one piece.
    """

    def __init__(self, tokenizer: Any) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise MeetMixError(f"The tokenizer of {tokenizer.name_or_path} needs a tokenizer.json.")
        self.tokenizer = tokenizer
        spec = json.loads(tokenizer.backend_tokenizer.to_str())
        added = spec["added_tokens"]
        self._control_ids: dict[str, int] = {
            token["content"]: token["id"]
            for token in added
            if token["special"] or _LOOKS_LIKE_A_TAG.fullmatch(token["content"])
        }
        longest_first = sorted(self._control_ids, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

        self._copy = Tokenizer.from_str(json.dumps(spec | {"added_tokens": [], "padding": None, "truncation": None}))
        spellings = [self._mark(t["content"]) if t["content"] in self._control_ids else t["content"] for t in added]
        flags = ("single_word", "lstrip", "rstrip", "normalized")
        self._copy.add_tokens(
            [
                AddedToken(spelling, **{flag: t[flag] for flag in flags})
                for spelling, t in zip(spellings, added, strict=True)
            ]
        )
        self._real_ids = {self._copy.token_to_id(s): t["id"] for s, t in zip(spellings, added, strict=True)}

    @staticmethod
    @functools.lru_cache(maxsize=4)
    def load(source: ModelSource) -> "ChatEncoder":
        return ChatEncoder(load_tokenizer_of(source))

    def encode_prompt(self, chat: Chat) -> list[int]:
        """Encode the chat up to the point where the assistant starts to answer."""
        if any(message["role"] == "system" for message in chat) and not self._takes_system_message:
            raise MeetMixError(
                f"The chat template of {self.tokenizer.name_or_path} refuses or drops a system message. Remove "
                "system_prompt, and put its text into the model's prompt."
            )
        return self._encode(self._render(chat, add_generation_prompt=True))

    def marked(self, chat: Chat) -> tuple[str, Tokenizer, dict[Any, int]]:
        """Return what `encode_prompt` works with, for a program without MeetMix.

        That is the marked prompt, the tokenizer that reads it, and the model's id for each of its added tokens.
        """
        return self._render(chat, add_generation_prompt=True), self._copy, self._real_ids

    def encode_reply(self, text: str) -> list[int]:
        """Encode the tokens that follow a prompt: the answer and its end-of-turn token."""
        lead, end = self._frame
        # The answer is encoded after a control token, as in a chat, because some tokenizers add a space at the start of
        # a text.
        return self._encode(end + lead + _without_marks(text).strip() + end)[1:]

    @property
    def end_of_turn(self) -> int:
        return self._control_ids[self._frame[1].removeprefix(_MARK)]

    def decode_reply(self, ids: Sequence[int]) -> str:
        """Decode a reply, leaving out control tokens and the thinking that a reasoning model does before it answers."""
        # Decoding would drop a tag that is a control token, so those are spelt out.
        tags = {self._control_ids[tag]: tag for pair in THINKING_TAGS for tag in pair if tag in self._control_ids}
        text = ""
        for is_tag, run in groupby(ids, key=tags.__contains__):
            if is_tag:
                text += "".join(tags[token] for token in run)
            else:
                text += self.tokenizer.backend_tokenizer.decode(list(run), skip_special_tokens=True)
        return without_thinking(text)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        counts: list[int] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            batch = [_without_marks(text) for text in texts[start : start + _TEXTS_AT_ONCE]]
            counts += map(len, self._copy.encode_batch_fast(batch, add_special_tokens=False))
        return counts

    def token_starts(self, text: str) -> list[int]:
        """Return the character offset at which each token of `text` starts."""
        [encoding] = self._copy.encode_batch([text], add_special_tokens=False)
        return [start for start, _ in encoding.offsets]

    def _encode(self, marked_text: str) -> list[int]:
        # The batch method is used even for one text, because it lets other threads run.
        [encoding] = self._copy.encode_batch_fast([marked_text], add_special_tokens=False)
        return [self._real_ids.get(token, token) for token in encoding.ids]

    @property
    def chat_template(self) -> str:
        if not self.tokenizer.chat_template:
            raise MeetMixError(
                f"{self.tokenizer.name_or_path} has no chat template. Choose an instruction-tuned model."
            )
        return _TODAY.sub(lambda call: repr(_FIXED_DATE.strftime(call[2])), self.tokenizer.get_chat_template())

    def _render(self, chat: Chat, add_generation_prompt: bool) -> str:
        try:
            text = self.tokenizer.apply_chat_template(
                [message | {"content": self._break_up(message["content"])} for message in chat],
                chat_template=self.chat_template,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
                enable_thinking=False,
            )
        except TemplateError as error:
            raise MeetMixError(f"The chat template of {self.tokenizer.name_or_path} fails: {error}") from error
        return self._mark(text).replace(_BREAK, "")

    @functools.cached_property
    def _takes_system_message(self) -> bool:
        chat = [{"role": "system", "content": "INSTRUCTION"}, {"role": "user", "content": "QUESTION"}]
        try:
            return "INSTRUCTION" in self._render(chat, add_generation_prompt=True)
        except MeetMixError:
            self._render(chat[1:], add_generation_prompt=True)  # It may fail without the system message too.
            return False

    @functools.cached_property
    def _frame(self) -> tuple[str, str]:
        """The whitespace that the template puts before an answer, and the marked token that ends the answer."""
        question = [{"role": "user", "content": "QUESTION"}]
        prompt = self._render(question, add_generation_prompt=True)
        whole = self._render([*question, {"role": "assistant", "content": "ANSWER"}], False)
        before, _, after = whole.rpartition("ANSWER")
        lead = before.removeprefix(prompt) if before.startswith(prompt) else ""
        end = self._control.search(after) or self._control.search(self.tokenizer.eos_token or "")
        if end is None:
            raise MeetMixError(f"The chat template of {self.tokenizer.name_or_path} has no end of turn.")
        return lead if lead.isspace() else "", _MARK + end[0]

    def _mark(self, text: str) -> str:
        return self._control.sub(lambda match: _MARK + match[0], text)

    def _break_up(self, content: str) -> str:
        return self._control.sub(lambda match: _BREAK.join(match[0]), _without_marks(content))


def _without_marks(text: str) -> str:
    return text.replace(_MARK, "").replace(_BREAK, "")
