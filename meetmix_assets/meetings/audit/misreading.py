"""Signs that a transcript's file has a layout that no reader knows, and so was misread."""

import re
from collections.abc import Iterator

from meetmix_assets.core.language import with_spaces
from meetmix_assets.core.turns import Turns, transcript_of, turns_up_to
from meetmix_assets.meetings.audit.speaker_patterns import likely_speaker_pattern
from meetmix_assets.meetings.corpora.layouts.written_notes import SUMMARY_HEADINGS

MISREADING_CHECKS = {
    "transcripts_have_speakers": "The transcripts say who speaks.",
    "speech_has_no_markup": "No times or markup are left in the speech.",
    "lines_do_not_repeat": "No transcript repeats its lines, as rolling captions do.",
    "files_read_whole": "No transcript has far less text than its file.",
    "minutes_not_in_transcript": "No transcript contains its own minutes, or a product's summary.",
}

# A layout shows at the start of a file, and reading no further keeps the audit quick.
_CHARACTERS_TO_INSPECT = 6000
_LEAST_SHARE_WITH_A_SPEAKER = 0.5
_LEAST_SHARE_OF_THE_FILE = 0.5
_WORDS_FOR_EACH_MARK = 150
_MOST_REPEATED, _REPEAT_WORDS, _REPEAT_WITHIN_WORDS = 0.25, 4, 25
_PHRASE_WORDS, _PHRASES, _MOST_PHRASES_COPIED = 8, 12, 0.9

_CLOCK = r"\d{1,3}:\d\d"
# People say "at 10:30". They do not say seconds, and a time does not stand alone or in brackets.
_LEFT_IN = re.compile(
    rf"{_CLOCK}:\d\d|{_CLOCK}[.,]\d{{3}}|[\[(]{_CLOCK}[\])]|^{_CLOCK}\b|[^\s\d]{_CLOCK}$|(?<=  ){_CLOCK}$|-->"
    r"|</\w+>|<v [^>]+>|^<[^\s<>]+> |\*\*[^*\n]+\*\*|^\[[^\]\n]+\]:|\"\w+\": ?[\"\d\[{]|&(?:amp|lt|gt|nbsp|quot);"
    # A time or a chat's nickname was taken for the speaker, whose name is left in the speech.
    r"|^\d+ [^:\n\d]+\d[^:\n]*:|^\d+: .*\d \w+ \d|^[^\s:]+: [A-Z][^\s:]+: |has (?:joined|left) #|\bscribe[:+]",
    re.MULTILINE,
)
_SUMMARY_HEADING = re.compile(rf"^\W*(?:{SUMMARY_HEADINGS})[*: ]*$", re.IGNORECASE | re.MULTILINE)


def signs_of_misreading(turns: Turns, minutes: str, share_read: float | None = None) -> Iterator[tuple[str, str]]:
    """Yield the name of each check that fails, with the reason. `share_read` is as in `corpus_files`."""
    transcript, first_turns = transcript_of(turns), turns_up_to(turns, _CHARACTERS_TO_INSPECT)
    start = transcript[:_CHARACTERS_TO_INSPECT]
    words = with_spaces(start).split()
    if not _has_speakers(first_turns):
        pattern = likely_speaker_pattern([turn.line for turn in first_turns])
        cure = f"try speaker_pattern = {pattern}" if pattern else "if its file names them, set `speaker_pattern`"
        yield "transcripts_have_speakers", f"most of its speech has no speaker's name before it; {cure}"
    marks = _LEFT_IN.findall(start)
    if len(marks) > max(1, len(words) / _WORDS_FOR_EACH_MARK):
        yield "speech_has_no_markup", f"times or markup are left in the speech, such as '{marks[0].strip():.40}'"
    if (repeated := _repeated_share(words)) > _MOST_REPEATED:
        yield "lines_do_not_repeat", f"{repeated:.0%} of its words repeat those just before them"
    if share_read is not None and share_read < _LEAST_SHARE_OF_THE_FILE:
        yield "files_read_whole", f"it has only {share_read:.0%} of the different words in its file"
    if heading := _SUMMARY_HEADING.search(f"{start}\n{transcript[-_CHARACTERS_TO_INSPECT:]}"):
        yield "minutes_not_in_transcript", f"it has the heading '{heading[0].strip():.40}', so it may hold a summary"
    elif _contains(transcript, minutes):
        yield "minutes_not_in_transcript", "it contains its minutes word for word, so a model need only copy them"


def _has_speakers(turns: Turns) -> bool:
    """Count characters and not lines, since a long speech may run over several lines under one name."""
    named = [turn.line for turn in turns if turn.speaker]
    least = _LEAST_SHARE_WITH_A_SPEAKER * len(transcript_of(turns))
    return sum(map(len, named)) >= least or 3 * len(named) >= len(turns)


def _repeated_share(words: list[str]) -> float:
    last_at: dict[tuple[str, ...], int] = {}
    repeats = 0
    for position, phrase in enumerate(zip(*(words[n:] for n in range(_REPEAT_WORDS)), strict=False)):
        repeats += phrase in last_at and position - last_at[phrase] <= _REPEAT_WITHIN_WORDS
        last_at[phrase] = position
    return repeats / max(1, len(words) - _REPEAT_WORDS + 1)


def _contains(transcript: str, minutes: str) -> bool:
    """Whether nearly all the minutes are in the transcript. Some real minutes do quote a few of its sentences."""
    between = " "
    if with_spaces(minutes) != minutes:
        between, minutes, transcript = "", with_spaces(minutes), transcript.replace(" ", "")
    phrases = [
        between.join(words[start : start + _PHRASE_WORDS])
        for words in map(str.split, minutes.split("\n"))
        for start in range(1, len(words) - _PHRASE_WORDS + 1, _PHRASE_WORDS)  # The first word may be a bullet.
    ]
    sample = phrases[:: max(1, len(phrases) // _PHRASES)]
    return len(sample) > 1 and sum(phrase in transcript for phrase in sample) >= _MOST_PHRASES_COPIED * len(sample)
