import json
from collections import Counter

import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus

ROW = {"id": "7", "source": "Chair: Café?\nClerk: Yes.\u2028Soon.", "summary": "A café.", "split": "dev"}


def line(**changes):
    return json.dumps({key: value for key, value in (ROW | changes).items() if value is not ...}, ensure_ascii=False)


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8", **options):
        (tmp_path / "board.jsonl").write_bytes(text.encode(encoding))
        return read_user_corpus(tmp_path / "board.jsonl", Corpus(**options)).require_whole().meetings

    return from_text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (line(), "utf-8-sig"),
        (line() + "\r\n", "utf-16"),
        (f"\n  \r\n{line()}\r\n\r\n", "utf-8"),
        (json.dumps({f" {key.upper()}": value for key, value in ROW.items()}), "utf-8"),
        (line(id=7, split=" Validation", notes={"any": ["thing"]}), "utf-8"),
        (line(source=ROW["source"].replace("\n", "\r\n"), summary=[" A café.\n"]), "utf-8"),
        (line(source=..., transcript=ROW["source"]), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(read, text, encoding):
    [meeting] = read(text, encoding)
    assert (meeting.id, meeting.split, meeting.transcript) == ("7", "dev", ROW["source"])
    assert meeting.references == {"1": "A café."}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (line(id="1") + "\n" + line(summary=...), "line 2: meeting '7': 'summary' is missing"),
        (line(summary="  "), "'summary' is empty"),
        (line(summary=[]), "'summary' is empty"),
        (line(summary=["a", 3]), "'summary' must be text"),
        (line(source={"a": "b"}), "'source' must be text"),
        (line(transcript="other"), "are two names for one field, but their values differ"),
        (f"{line()}\n\n{line(id=7, split='test')}", "line 3: duplicate id '7', first used on line 1"),
        (line(split="tset"), "Did you mean 'test'?"),
        (line() + "\n" + line(id="8", split=...), "line 2: meeting '8': 'split' is missing"),
        (line(split=..., fold="test"), "Rename that key to 'split'"),
        (line()[:-1] + ', "Summary": "b"}', "'summary' is there twice"),
        (line()[:-1] + ', "group_id": "\\ud800"}', "surrogate"),
        ("Our meetings\n" + line(), "line 1: not JSON"),
        (f"[{line()}, 3]", "item 2: not a JSON object"),
        ('{"a": ' + "[" * 100_000, "nested too deeply"),
        ("\n", "no rows"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_row_is_named(read, text, message):
    with pytest.raises(MeetMixError, match=r"board\.jsonl") as error:
        read(text)
    assert message in str(error.value)


def test_all_bad_rows_are_listed_at_once(read):
    with pytest.raises(MeetMixError, match=r"(?s)2 problems.*line 1.*line 3"):
        read("\n".join([line(source=""), line(id="8"), line(id="9", summary=None)]))


def test_windows_1252_is_read_with_a_warning(read, caplog):
    assert read(line(source="Café"), "cp1252")[0].transcript == "Café"
    assert "seems to be windows-1252" in caplog.text


def test_unstated_splits_are_seeded_stable_and_keep_a_series_together(read):
    def splits(count, **options):
        lines = [line(id=n, split=..., group_id=n // 2) for n in range(count)]
        return [meeting.split for meeting in read("\n".join(lines), **options)]

    many = splits(2000)
    assert splits(100) == many[:100]
    assert many[::2] == many[1::2]
    assert Counter(many) == pytest.approx({"train": 1600, "dev": 200, "test": 200}, rel=0.25)
    assert set(splits(20, test_only=True)) == {"test"}
