"""One meeting as records of a speaker and a text: turns or words, in JSON or in a table, from any product."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any

from meetmix_assets.core.language import ENDS_A_SENTENCE, has_words, is_unspaced, with_spaces
from meetmix_assets.core.turns import Utterance
from meetmix_assets.meetings.corpora.layouts.record_order import spoken_order, start_of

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
_CHANNEL = ("channel", "channellabel", "channeltag", "channelindex", "channelid", "track")
_NAME = ("displayname", "name", "fullname", "label", "id")
_TIMED = re.compile(r"start|begin|end$|time|offset")
_NOTE = re.compile("actionitem|summary|conclusion|decision|note|todo|task")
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
    # A product's highlights can have speakers too, but have little of the speech.
    sizes = [sum(len(text_of(record) or "") for record in records) for records in lists]
    lists = [records for records, size in zip(lists, sizes, strict=True) if 4 * size >= max(sizes)]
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
        record = {"start": start_of(parts[0])} | record if start_of(record) is None else record
        record["text"] = _joined(parts)
    if text_of(record) is None and (inner := _first(record, (*_TEXT, "sentences"))):
        if isinstance(inner, dict):
            record = record | record_of(inner)
        elif isinstance(inner, list) and all(isinstance(sentence, str) for sentence in inner):
            record["text"] = " ".join(inner)
    return record


def text_of(record: Record) -> str | None:
    return next((record[key] for key in _TEXT if isinstance(record.get(key), str)), None)


def speaker_of(record: Record, keys: Sequence[str] = (*_SPEAKER, *_MAYBE_SPEAKER)) -> str | int | None:
    speaker = _first(record, keys)
    if isinstance(speaker, dict | tuple):  # A table's JSON objects are tuples of pairs.
        speaker = _first(record_of(dict(speaker)), _NAME)
    if isinstance(speaker, float) and speaker.is_integer():  # As pandas writes a column with a gap.
        return int(speaker)
    return speaker if isinstance(speaker, str | int) else None


def utterances_of(records: Sequence[Record]) -> list[Utterance]:
    records = [record for record in records if not _NOTE.fullmatch(_plain(str(record.get("type"))))]
    keys = _speaker_key(records) or ()

    def name(record: Record) -> str | None:
        speaker = speaker_of(record, keys)
        return f"Speaker {speaker}" if isinstance(speaker, int) else speaker

    are_words = _are_words(records)
    order = spoken_order(list(map(start_of, records)), list(map(name, records)), are_words)
    records = [records[position] for position in order]
    if not are_words:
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
        if sides := _under_their_speakers(value):
            yield key, sides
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
        elif value and all(isinstance(item, dict) for item in value):
            yield from _nested_lists(key, list(map(record_of, value)))


def _under_their_speakers(document: Mapping[str, Any]) -> list[Record]:
    """Join lists such as `agent` and `customer`. Two lists of the same speech would share their times."""
    if len(document) < 2 or not set(map(_plain, document)).isdisjoint((*_KNOWN_LISTS, *_TEXT)):
        return []
    if not all(isinstance(side, list) and all(isinstance(item, dict) for item in side) for side in document.values()):
        return []
    records = [{"speaker": name} | record_of(item) for name, side in document.items() for item in side]
    starts = set(map(start_of, records))
    are_alike = len({frozenset(record) for record in records}) == 1
    return records if are_alike and None not in starts and 10 * len(starts) >= 9 * len(records) else []


def _nested_lists(key: str, groups: list[Record]) -> Iterator[tuple[str, list[Any]]]:
    """Join the lists that the groups have under one key: each turn's sentences, or each channel's words.

    Groups without a speaker may be different meetings, unless each starts after the one before.
    """
    if key == "channels":
        groups = [{_CHANNEL[-1]: number} | group for number, group in enumerate(groups)]
    elif any(text_of(group) is not None for group in groups):
        return
    owners = [{name: group[name] for name in (*_SPEAKER, *_CHANNEL) if name in group} for group in groups]
    for inner in dict.fromkeys(name for group in groups for name, value in group.items() if isinstance(value, list)):
        lists: Iterator[list[Any]] = (group[inner] if isinstance(group.get(inner), list) else [] for group in groups)
        parts = [[record_of(item) for item in items if isinstance(item, dict)] for items in lists]
        filled = list(filter(None, parts))
        seams = [(start_of(earlier[-1]), start_of(later[0])) for earlier, later in pairwise(filled)]
        follow_on = all(last is not None and first is not None and last < first for last, first in seams)
        if any(owners) or follow_on:
            yield inner, [owner | record for owner, part in zip(owners, parts, strict=True) for record in part]


def _has_speakers(items: list[Any]) -> bool:
    return any(isinstance(item, dict) and speaker_of(record_of(item), _SPEAKER) is not None for item in items[:20])


def _as_records(key: str, items: object) -> list[Record] | None:
    if not isinstance(items, list) or not items or not all(isinstance(item, dict) for item in items):
        return None
    every = list(map(record_of, items))
    records = [record for record in every if text_of(record) is not None]
    if 2 * len(records) <= len(items):
        speech = _key_of_speech(every)
        return [r | {"text": r[speech]} for r in every if isinstance(r.get(speech), str)] if speech else None
    return records if key in _KNOWN_LISTS or _is_timed(records) or _speaker_key(records) else None


def _key_of_speech(records: Sequence[Record]) -> str | None:
    """In records of speakers who have times or speak again, the one key that holds long texts has the speech."""
    speakers = [speaker_of(record, _SPEAKER) for record in records]
    if 2 * speakers.count(None) >= len(records) or not (_is_timed(records) or len(set(speakers)) < len(speakers)):
        return None
    words: Counter[str] = Counter()
    for key, value in (pair for record in records for pair in record.items()):
        if isinstance(value, str) and key not in (*_SPEAKER, *_MAYBE_SPEAKER) and not _TIMED.search(key):
            words[key] += len(with_spaces(value).split()) - 1
    (longest, most), (_, others) = [*words.most_common(2), ("", 0), ("", 0)][:2]
    return longest if most >= len(records) and most > 3 * others else None


def _is_timed(records: Sequence[Record]) -> bool:
    return any(map(_TIMED.search, records[0]))


def _speaker_key(records: Sequence[Record]) -> Sequence[str] | None:
    """Return the keys that may name the speaker in these records, or None if none does."""
    speakers, channels = ({speaker_of(record, keys) for record in records} - {None} for keys in (_SPEAKER, _CHANNEL))
    if len(speakers) < 2 <= len(channels) and not any(speaker_of(record, _MAYBE_SPEAKER) for record in records):
        return _CHANNEL
    if speakers:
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
