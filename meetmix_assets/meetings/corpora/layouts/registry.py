"""Every layout, by the name that a corpus's key `layout` takes. To add one, write its reader and list it here."""

from meetmix_assets.meetings.corpora.layouts.caption_variants import MEET_CAPTIONS, SUBVIEWER, WEBEX, YOUTUBE
from meetmix_assets.meetings.corpora.layouts.general import GENERAL, WHISPERX
from meetmix_assets.meetings.corpora.layouts.google_meet import GOOGLE_MEET
from meetmix_assets.meetings.corpora.layouts.headings import FIREFLIES, OTTER, TIME_FIRST
from meetmix_assets.meetings.corpora.layouts.irc import IRC
from meetmix_assets.meetings.corpora.layouts.teams_pane import TEAMS_PANE

FALLBACK = "general"

LAYOUTS = {
    "youtube": YOUTUBE,
    "webex": WEBEX,
    "meet-captions": MEET_CAPTIONS,
    "subviewer": SUBVIEWER,
    "whisperx": WHISPERX,
    "google-meet": GOOGLE_MEET,
    "teams-pane": TEAMS_PANE,
    "otter": OTTER,
    "time-first": TIME_FIRST,
    "fireflies": FIREFLIES,
    "irc": IRC,
    FALLBACK: GENERAL,
}
