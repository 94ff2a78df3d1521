"""Writing the test meetings' transcripts without their references, to send to whoever makes minutes elsewhere."""

from pathlib import Path

from meetmix_assets.assets.data.corpora import meeting_rows
from meetmix_assets.assets.data.sources import licence_of
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.engine.plan import Planner
from meetmix_assets.meetings.corpora.external import file_stem_for
from meetmix_assets.store.outputs import Partition

TEST_TRANSCRIPTS = "test-transcripts"

_INSTRUCTIONS = """Each file in these folders is the transcript of one meeting.

Please write the minutes of each meeting, and send them back in one of these ways:

- Beside each NAME.transcript.txt, a file NAME.minutes.docx, NAME.minutes.md or NAME.minutes.txt.
- One table (CSV, xlsx or JSON lines) with the columns domain (the folder's name), meeting_id (NAME) and minutes.

Leave out a meeting that you did not summarise. Empty minutes are scored as empty.
"""


def write_test_transcripts(workspace: Workspace, folder: Path) -> None:
    """Write `DOMAIN/ID.transcript.txt` for each meeting that the study scores, to the existing `folder`."""
    workspace.require_study_file("export its transcripts")
    planner, count, licences = Planner(workspace, "ask"), 0, []
    for domain in workspace.study.domains:
        partition = Partition("corpora", domain)
        stored = planner.current(partition)
        rows = stored.read("meetings").iter_rows(named=True) if stored else meeting_rows(planner.job(partition))
        for row in (row for row in rows if row["used"] and row["split"] == "test"):
            (folder / domain).mkdir(exist_ok=True)
            name = f"{file_stem_for(row['meeting_id'])}.transcript.txt"
            with (folder / domain / name).open("x", encoding="utf-8") as file:
                file.write(row["transcript"] + "\n")
            count += 1
        if licence := licence_of(workspace, domain):
            licences.append(f"\nThe licence of {domain}: {licence}\n")
    if not count:
        raise MeetMixError("No corpus of the study has test meetings, so there is nothing to export.")
    (folder / "README.txt").write_text(_INSTRUCTIONS + "".join(licences), encoding="utf-8")
    log.info(
        f"Wrote {count:,} transcripts and no references. To score the minutes that come back, add "
        '[external.NAME] with path = "THEIR FOLDER OR TABLE" to the study file.'
    )
