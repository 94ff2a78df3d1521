"""One meeting as a speech recogniser's JSON: Whisper, WhisperX, AWS Transcribe, AssemblyAI and Fireflies' API."""

import json
from typing import Any

from meetmix_assets.meetings.corpora.layouts.layout import Utterance

_WRAPPERS = ("data", "transcript", "results")
_SEGMENTS = ("segments", "audio_segments", "utterances", "sentences")
_TEXT = ("text", "transcript")
_SPEAKER = ("speaker", "speaker_name", "speaker_label")
_MINUTES = ("summary", "minutes")


def recognised_speech(text: str) -> list[Utterance] | None:
    """Return the utterances, or None if the text is any other JSON, such as a table of meetings with their minutes."""
    if not text.lstrip().startswith("{") or not any(f'"{key}"' in text for key in (*_SEGMENTS, "items")):
        return None
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if any(isinstance(document.get(key), str) for key in _MINUTES):
        return None
    for wrapper in _WRAPPERS:
        document = document[wrapper] if isinstance(document.get(wrapper), dict) else document
    for segments in (document.get(key) for key in _SEGMENTS):
        if _all_have(segments, _TEXT, str) and not any(key in segments[0] for key in _MINUTES):
            return [(_speaker(segment), _first(segment, _TEXT)) for segment in segments]
    try:
        return _from_words(document) if _all_have(document.get("items"), ("alternatives",), list) else None
    except (KeyError, TypeError, AttributeError):  # It only looks like AWS Transcribe's.
        return None


def _from_words(results: dict[str, Any]) -> list[Utterance]:
    """Read AWS Transcribe's older output, which has an item for each word and may list the speakers apart."""
    labelled = (word for turn in (results.get("speaker_labels") or {}).get("segments", ()) for word in turn["items"])
    speaker_at = {word["start_time"]: _speaker(word) for word in labelled}
    turns: list[tuple[str | None, list[str]]] = []
    for item in filter(lambda item: item["alternatives"], results["items"]):
        word, speaker = item["alternatives"][0]["content"], _speaker(item) or speaker_at.get(item.get("start_time"))
        if turns and item.get("type") == "punctuation":
            turns[-1][1][-1] += word
        elif turns and turns[-1][0] == speaker:
            turns[-1][1].append(word)
        else:
            turns.append((speaker, [word]))
    return [(speaker, " ".join(words)) for speaker, words in turns]


def _all_have(items: Any, keys: tuple[str, ...], kind: type) -> bool:
    return (
        bool(items)
        and isinstance(items, list)
        and all(isinstance(i, dict) and isinstance(_first(i, keys), kind) for i in items)
    )


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((item[key] for key in keys if item.get(key) is not None), None)


def _speaker(item: dict[str, Any]) -> str | None:
    speaker = _first(item, _SPEAKER)
    if isinstance(speaker, int):
        return f"Speaker {speaker}"
    return str(speaker) if speaker else None
