"""The ICSI Meeting Corpus, with its contributed abstractive summaries."""

from collections.abc import Sequence
from pathlib import Path

from meetmix_assets.core.hashing import shuffled
from meetmix_assets.core.turns import Turns, merged_turns
from meetmix_assets.meetings.corpora.archive import read_members
from meetmix_assets.meetings.corpora.meeting import Meeting, Split
from meetmix_assets.meetings.corpora.public.disfluency import PUNCTUATION, fluent_text
from meetmix_assets.meetings.corpora.public.nxt import Element, NxtFiles

_FILES = r"Words/[^/]+\.words\.xml|DialogueActs/[^/]+\.dialogue-acts\.xml|abstractive/[^/]+\.abssumm\.xml"
_TEST = ("Bed004", "Bed009", "Bed016", "Bmr005", "Bmr019", "Bro018")

# The paper does not list its 52 train and dev meetings. These series, minus the test set, hold exactly 52.
_SERIES = ("Bed", "Bmr", "Bro")
_DEV_MEETINGS = 9
_SPLIT_SEED = 42

_CLITICS = ("'s", "'re", "'m", "'ll", "'ve", "'d")


def read_icsi(paths: Sequence[Path]) -> list[Meeting]:
    files = NxtFiles(read_members(paths, _FILES))
    names = [name.split(".")[0] for series in _SERIES for name in files.names(series, ".abssumm.xml")]
    rest = shuffled(set(names) - set(_TEST), "icsi", _SPLIT_SEED)
    splits: dict[Split, Sequence[str]] = {"train": rest[_DEV_MEETINGS:], "dev": rest[:_DEV_MEETINGS], "test": _TEST}
    return [
        Meeting(name, split, _turns(files, name), {"1": files.headed_summary(name)}, group_id=name[:3])
        for split, members in splits.items()
        for name in members
    ]


def _turns(files: NxtFiles, meeting: str) -> Turns:
    acts = [
        (float(act.get("starttime", "")), act.get("participant") or agent, fluent_text(_whole_words(words)))
        for agent, act, words in files.dialogue_acts(meeting, ".dialogue-acts.xml")
    ]
    return merged_turns([(speaker, text) for _, speaker, text in sorted(acts, key=lambda act: act[0])])


def _whole_words(words: list[Element]) -> list[str]:
    """Rejoins what ICSI splits (`you` `'re`, `belief` `-` `net`), without quote marks and broken-off words."""
    tokens: list[str] = []
    after_word = after_hyphen = False
    for word in words:
        kind, text = word.get("c"), (word.text or "").strip()
        if kind in ("LQUOTE", "RQUOTE", "QUOTE"):
            continue
        if kind == "HYPH":
            after_hyphen = after_word
            continue
        if kind in ("TRUNCW", "SYM"):
            after_word = False
        elif kind == "APOSS" or text.lower() in _CLITICS:
            if after_word:
                tokens[-1] += text.replace('"', "'")
        elif after_hyphen and text not in PUNCTUATION:
            tokens[-1] += f"-{text}"
        else:
            tokens.append(text)
            after_word = text not in PUNCTUATION
        after_hyphen = False
    return tokens
