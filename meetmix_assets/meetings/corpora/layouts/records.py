"""One meeting as records of a speaker and a text: turns or words, in JSON or in a table, from any product."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from meetmix_assets.core.language import ENDS_A_SENTENCE, has_words, is_unspaced
from meetmix_assets.core.turns import Utterance

Record = dict[str, Any]

# A key is compared without its case and separators. The first of these that a record has is used.
_TEXT = (
    *("punctuatedword", "text", "transcript", "body", "content", "sentence", "utterance", "speech", "message"),
    *("transcription", "dialogue", "caption", "displaytext", "display", "value", "word", "texte", "texto", "testo"),
    *("inhalt", "текст", "文本", "内容", "発言", "テキスト"),
)
_SPEAKER = (
    *("speakername", "speakerdisplayname", "speaker", "speakerlabel", "speakertag", "speakerid", "spk", "participant"),
    *("participantname", "sprecher", "locuteur", "intervenant", "hablante", "orador"),
    *("спикер", "说话人", "发言人", "話者"),
)
# These may name a meeting or its writer instead, so they count only beside a time or where they recur.
_MAYBE_SPEAKER = ("displayname", "name", "username", "user", "author", "person", "who", "sender", "from")
_NAME = ("displayname", "name", "fullname", "label", "id")
_TIMED = re.compile(r"start|begin|end$|time|offset")
_PARTS = ("words", "elements", "tokens")
_GUESSES = ("alternatives", "nbest")
_KNOWN_LISTS = ("segments", "audiosegments", "utterances", "sentences", "results", "items", "words")
_PUNCTUATION = tuple(".,?!;:\u3001\u3002\uff0c\uff1f\uff01")
_DEEPEST = 8


def speech_in_json(document: object) -> list[Utterance] | None:
    """Return the utterances of the best list of records in a JSON document, or None if it has none.

    A recogniser gives the same speech several times. A list with speakers is best, and then one of turns.
    """
    lists = [records for key, items in _lists(document, "", 0) if (records := _as_records(key, items))]
    _add_speakers_listed_apart(document, lists)
    ranked = (
        ((_speaker_key(records) is not None, not _are_words(records), len(records)), records) for records in lists
    )
    best = max(ranked, key=lambda entry: entry[0], default=None)
    return best and utterances_of(best[1])


def is_header_of_turns(columns: Sequence[str]) -> bool:
    keys = set(map(_plain, columns))
    has_time = any(map(_TIMED.search, keys))
    return not keys.isdisjoint(_TEXT) and (has_time or not keys.isdisjoint((*_SPEAKER, *_MAYBE_SPEAKER)))


def record_of(item: Mapping[str, Any]) -> Record:
    """Return the item with plain keys. A recogniser's first guess, and a turn's words, stand in for its text."""
    record = {_plain(key): value for key, value in item.items() if value is not None}
    guesses = _first(record, _GUESSES)
    if isinstance(guesses, list) and guesses and isinstance(guesses[0], dict):
        record = record_of(guesses[0]) | record
    if text_of(record) is None and (parts := _as_records("words", _first(record, _PARTS))):
        record["text"] = _joined(parts)
    return record


def text_of(record: Record) -> str | None:
    return next((record[key] for key in _TEXT if isinstance(record.get(key), str)), None)


def speaker_of(record: Record, keys: Sequence[str] = (*_SPEAKER, *_MAYBE_SPEAKER)) -> str | int | None:
    speaker = _first(record, keys)
    if isinstance(speaker, dict | tuple):  # A table's JSON objects are tuples of pairs.
        speaker = _first(record_of(dict(speaker)), _NAME)
    return speaker if isinstance(speaker, str | int) else None


def utterances_of(records: Sequence[Record]) -> list[Utterance]:
    keys = _speaker_key(records) or ()

    def name(record: Record) -> str | None:
        speaker = speaker_of(record, keys)
        return f"Speaker {speaker}" if isinstance(speaker, int) else speaker

    if not _are_words(records):
        return [(name(record), text_of(record) or "") for record in records]
    turns: list[tuple[str | None, list[Record]]] = []
    for record in records:
        if turns and (turns[-1][0] == name(record) or not has_words(text_of(record) or "")):
            turns[-1][1].append(record)
        else:
            turns.append((name(record), [record]))
    return [(speaker, _joined(words)) for speaker, words in turns]


def _lists(value: object, key: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, dict) and depth < _DEEPEST:
        for inner_key, inner in value.items():
            yield from _lists(inner, _plain(inner_key), depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST:
        yield key, value
        # The words of all the turns are a list too, which may have the speakers that the turns lack.
        parts = (_first(record_of(item), _PARTS) for item in value if isinstance(item, dict))
        if spoken := [words for words in parts if isinstance(words, list) and _has_speakers(words)]:
            every_word = [word for words in spoken for word in words]
            # Google's last result repeats all the words of the others.
            repeats = 2 * len(spoken[-1]) == len(every_word) and key == "results"
            yield "words", spoken[-1] if repeats else every_word
        if len(value) == 1:
            yield from _lists(value[0], key, depth + 1)


def _has_speakers(items: list[Any]) -> bool:
    return any(isinstance(item, dict) and speaker_of(record_of(item), _SPEAKER) is not None for item in items[:20])


def _as_records(key: str, items: object) -> list[Record] | None:
    if not isinstance(items, list) or not items or not all(isinstance(item, dict) for item in items):
        return None
    records = [record for record in map(record_of, items) if text_of(record) is not None]
    if 2 * len(records) <= len(items):
        return None
    return records if key in _KNOWN_LISTS or _is_timed(records) or _speaker_key(records) else None


def _is_timed(records: Sequence[Record]) -> bool:
    return any(map(_TIMED.search, records[0]))


def _speaker_key(records: Sequence[Record]) -> Sequence[str] | None:
    """Return the keys that may name the speaker in these records, or None if none does."""
    if any(speaker_of(record, _SPEAKER) is not None for record in records):
        return _SPEAKER
    names = [name for record in records if (name := speaker_of(record, _MAYBE_SPEAKER)) is not None]
    return _MAYBE_SPEAKER if names and (len(set(names)) < len(names) or _is_timed(records)) else None


def _are_words(records: Sequence[Record]) -> bool:
    texts = [(text_of(record) or "").strip() for record in records[:200]]
    sentences = sum(text.endswith(ENDS_A_SENTENCE) for text in texts)
    return all(" " not in text and len(text) < 40 for text in texts) and 2 * sentences <= len(texts)


def _joined(words: Sequence[Record]) -> str:
    text = ""
    for record in words:
        word = (text_of(record) or "").strip()
        is_attached = record.get("type") in ("punctuation", "punct") or word in _PUNCTUATION
        is_attached |= bool(text and word) and is_unspaced(word[0]) and not text[-1].isascii()
        text += word if is_attached or not word else f" {word}"
    return text.strip()


def _add_speakers_listed_apart(document: object, lists: Sequence[list[Record]]) -> None:
    """AWS Transcribe's older output has the words in one list, and the speaker at each word's time in another."""
    with suppress(KeyError, TypeError):
        turns = document["results"]["speaker_labels"]["segments"]  # type: ignore[index]
        speaker_at = {word["start_time"]: word["speaker_label"] for turn in turns for word in turn["items"]}
        for record in (record for records in lists for record in records if record.get("starttime") in speaker_at):
            record.setdefault("speakerlabel", speaker_at[record["starttime"]])


def _first(record: Record, keys: Sequence[str]) -> Any:
    return next((record[key] for key in keys if record.get(key) not in (None, "")), None)


@lru_cache(maxsize=1024)
def _plain(key: str) -> str:
    return re.sub(r"[\W_]+", "", key.casefold())
