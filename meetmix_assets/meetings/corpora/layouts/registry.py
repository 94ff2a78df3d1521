"""Every layout, by the name that a corpus's key `layout` takes. A product needs one only for what is peculiar to it."""

from meetmix_assets.core.turns import Utterance
from meetmix_assets.meetings.corpora.layouts.caption_variants import MEET_CAPTIONS, SUBVIEWER, WEBEX, YOUTUBE
from meetmix_assets.meetings.corpora.layouts.captions import has_cues, read_cues
from meetmix_assets.meetings.corpora.layouts.google_meet import GOOGLE_MEET
from meetmix_assets.meetings.corpora.layouts.irc import IRC
from meetmix_assets.meetings.corpora.layouts.layout import Document, Layout
from meetmix_assets.meetings.corpora.layouts.speaker_lines import read_lines
from meetmix_assets.meetings.corpora.layouts.teams_pane import TEAMS_PANE


def _read_in_general(document: Document) -> list[Utterance]:
    return read_cues(document) if has_cues(document) else read_lines(document)


# It is never recognised, but is used where no other layout is.
_GENERAL = Layout(lambda _document: False, _read_in_general)

FALLBACK = "general"
LAYOUTS = {
    "youtube": YOUTUBE,
    "webex": WEBEX,
    "meet-captions": MEET_CAPTIONS,
    "subviewer": SUBVIEWER,
    "google-meet": GOOGLE_MEET,
    "teams-pane": TEAMS_PANE,
    "irc": IRC,
    # The names after the first are not documented. Stored fingerprints hold them, so they must stay valid.
    **dict.fromkeys((FALLBACK, "whisperx", "otter", "time-first", "fireflies"), _GENERAL),
}
