"""Time and memory of reading and auditing 1,000 and 10,000 meetings of 5,000 words.

    python -m benchmarks.audit

The meetings are Teams captions with minutes in Word files, and their text is generated. One meeting in a hundred is a
copy of another with transcription errors, and the audit has to find every copy. The time includes loading SmolLM2's
tokenizer.
"""

import io
import re
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import in_fresh_process, options_parser, peak_gigabytes, show
from meetmix_assets.api.audit import audit_study
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.bundled import BUNDLED

WORDS = 5000
_WORDS_IN_A_CUE = 10
_COPY_EVERY = 100


def write_meetings(folder: Path, count: int) -> None:
    random = np.random.RandomState(0)
    sample = " ".join(file.read_text(encoding="utf-8") for file in sorted((BUNDLED / "data/sample").glob("*.jsonl")))
    vocabulary = np.array(re.findall(r"[a-z]+[,.]?(?= )", sample), dtype=object)
    words = random.choice(vocabulary, WORDS)
    for number in range(count):
        fresh = random.choice(vocabulary, WORDS)
        words = np.where(random.random(WORDS) < 0.05, fresh, words) if number % _COPY_EVERY == 1 else fresh
        cues = (
            f"{n}\n0:{n // 60}:{n % 60}.0 --> 0:{n // 60}:{n % 60}.9\n<v Speaker {n // 3 % 5}>{' '.join(cue)}</v>"
            for n, cue in enumerate(words.reshape(-1, _WORDS_IN_A_CUE))
        )
        name = folder / f"domain{number % 4}" / f"{number:05}"
        name.parent.mkdir(exist_ok=True)
        name.with_suffix(".vtt").write_text("\n\n".join(["WEBVTT", *cues]), encoding="utf-8")
        with zipfile.ZipFile(minutes := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as document:
            paragraphs = "".join(f"<p><r><t>{' '.join(line)}</t></r></p>" for line in words[:300].reshape(-1, 15))
            document.writestr("word/document.xml", f"<document><body>{paragraphs}</body></document>")
        name.with_suffix(".minutes.docx").write_bytes(minutes.getvalue())
    corpora = "".join(f'[corpora.domain{n}]\npath = "domain{n}"\n' for n in range(4))
    (folder / "study.toml").write_text(f'{corpora}[tokens]\ntokenizer = "HuggingFaceTB/SmolLM2-135M-Instruct"\n')


def measure(folder: Path) -> dict[str, Any]:
    started = time.perf_counter()
    meetings, flaws = audit_study(Workspace.open(folder / "study.toml", folder / "home"))
    return {
        "meetings": len(meetings),
        "copies": len(meetings) // _COPY_EVERY,
        "copies_found": sum(flaw.name == "no_duplicates_across" for flaw in flaws),
        "seconds": round(time.perf_counter() - started, 1),
        "peak_gb": peak_gigabytes(),
    }


def main() -> None:
    options = options_parser(__doc__, rounds=None).parse_args()
    runs = []
    for count in (1000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            write_meetings(Path(folder), count)
            runs.append(in_fresh_process(measure, Path(folder)))
    growth = round(runs[1]["seconds"] / runs[0]["seconds"], 1)
    show({"runs": runs, "growth": growth}, options)


if __name__ == "__main__":
    main()
