"""Write the tutorial's folder of exports: bundled, model-written meetings, as captions and Markdown minutes.

python docs/sample_exports.py exports
"""

import json
import sys
from pathlib import Path

from meetmix_assets.core.bundled import BUNDLED

DOMAINS = ("council", "design")


def captions(transcript: str) -> str:
    """Return the transcript as Teams exports it, with five seconds for each turn."""
    cues = []
    for number, turn in enumerate(transcript.splitlines()):
        speaker, _, speech = turn.partition(": ")
        start, end = (f"00:{seconds // 60:02}:{seconds % 60:02}.000" for seconds in (5 * number, 5 * number + 5))
        cues.append(f"{start} --> {end}\n<v {speaker}>{speech}</v>\n")
    return "\n".join(["WEBVTT\n", *cues])


def main(exports: Path) -> None:
    for domain in DOMAINS:
        for line in (BUNDLED / f"data/sample/demo/{domain}.jsonl").read_text(encoding="utf-8").splitlines():
            meeting = json.loads(line)
            folder = exports / domain / meeting["split"]
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{meeting['id']}.vtt").write_text(captions(meeting["source"]), encoding="utf-8")
            (folder / f"{meeting['id']}.minutes.md").write_text(meeting["summary"], encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
