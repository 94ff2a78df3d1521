"""The AMI Meeting Corpus: the scenario-only partition of its manual annotations."""

from collections.abc import Sequence
from pathlib import Path

from meetmix_assets.core.turns import Turns, merged_turns
from meetmix_assets.meetings.corpora.archive import read_members
from meetmix_assets.meetings.corpora.meeting import Meeting, Split
from meetmix_assets.meetings.corpora.public.disfluency import fluent_text
from meetmix_assets.meetings.corpora.public.nxt import Element, NxtFiles

_FILES = (
    r"words/[^/]+\.words\.xml|dialogueActs/[^/]+\.dialog-act\.xml|abstractive/[^/]+\.abssumm\.xml"
    r"|corpusResources/meetings\.xml"
)
_SPLITS: dict[str | None, Split] = {"training": "train", "development": "dev", "unseen": "test"}


def read_ami(paths: Sequence[Path]) -> list[Meeting]:
    files = NxtFiles(read_members(paths, _FILES))
    meetings = []
    for entry in files.root("meetings.xml").iterfind("meeting[@type='scenario']"):
        name = entry.get("observation", "")
        if split := _SPLITS.get(entry.get("visibility")) or _SPLITS.get(entry.get("seen_type")):
            references = {"1": files.headed_summary(name)}
            meetings.append(Meeting(name, split, _turns(files, name, entry), references, group_id=name[:6]))
    return meetings


def _turns(files: NxtFiles, meeting: str, entry: Element) -> Turns:
    # The summaries name people by role (PM, ID, UI, ME), and which agent has which role differs between meetings.
    roles = {speaker.get("nxt_agent"): speaker.get("role") for speaker in entry}
    for agent in roles:  # Without this, a speaker whose file is lost would silently drop out.
        files.require(f"{meeting}.{agent}.dialog-act.xml")
    last_start: dict[str, float] = {}
    acts = []
    for agent, _, words in files.dialogue_acts(meeting, ".dialog-act.xml"):
        times = [float(time) for word in words if (time := word.get("starttime"))]
        # An act with no timed word follows its speaker's previous one.
        last_start[agent] = times[0] if times else last_start.get(agent, 0.0)
        # Acronyms are spelt T_V_.
        tokens = ((word.text or "").replace("_", "") for word in words if word.get("trunc") != "true")
        acts.append((last_start[agent], roles.get(agent) or agent, fluent_text(tokens)))
    return merged_turns([(speaker, text) for _, speaker, text in sorted(acts, key=lambda act: act[0])])
