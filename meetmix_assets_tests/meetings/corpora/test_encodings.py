import json

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from meetmix_assets.core.formats.text import decode
from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus

SAID, NOTED = "Иван: Бюджет утверждён.", "Решено."


def test_the_encoding_key_reads_documents_and_tables_and_leaves_unicode_alone(tmp_path, caplog):
    (tmp_path / "a.txt").write_text(SAID, "windows-1251")
    (tmp_path / "a.minutes.txt").write_text(NOTED, "utf-16")
    (tmp_path / "b.csv").write_text(f"id;source;summary\nb;{SAID};{NOTED}\n", "windows-1251")
    row = json.dumps({"id": "c", "source": SAID, "summary": NOTED}, ensure_ascii=False)
    (tmp_path / "c.jsonl").write_text(row, "windows-1251")
    meetings = read_user_corpus(tmp_path, Corpus(encoding="Windows-1251")).require_whole().meetings
    assert [(meeting.transcript, meeting.references) for meeting in meetings] == [(SAID, {"1": NOTED})] * 3
    assert not caplog.text


def test_a_stray_byte_names_the_key_and_is_refused_where_the_key_says_utf_8(tmp_path, caplog):
    (tmp_path / "a.txt").write_bytes("Zoé: Café.".encode() + b"\xff")
    (tmp_path / "a.minutes.txt").write_text("Coffee.")
    read_user_corpus(tmp_path, Corpus())
    assert "the key `encoding`" in caplog.text
    assert "a.txt is not text in utf-8" in read_user_corpus(tmp_path, Corpus(encoding="UTF-8")).unreadable[0]


@pytest.mark.parametrize("name", ["cyrilic", "base64", ""])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(ValidationError, match="is not a text encoding"):
        Corpus(encoding=name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_empty_text(encoding):
    assert decode("".encode(encoding), "empty.txt") == ""


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("windows-1252", "Jörg: Wir müssen über das Budget für März sprechen.\nZoé: Ça coûte 500 €."),
        ("windows-1250", "Čížek: Rozpočet na příští čtvrtletí je schválen.\nŽáček: Úkol splním ve středu."),
        ("windows-1251", "Иван: Бюджет на следующий квартал утверждён.\nОльга: Я подготовлю отчёт."),
        ("cp932", "田中: 来期の予算を承認しました。\n佐藤: 金曜日までに報告書を書きます。"),
        ("gb18030", "沈若梅: 今年的预算已经批准了。\n郭一帆: 我今天就给供应商打电话。"),
    ],
)
def test_an_encoding_is_detected(encoding, text):
    assert decode(text.encode(encoding), "a.txt") == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")), st.sampled_from(["", "a" * 300_000]))
def test_utf_8_is_never_taken_for_anything_else(text, start):
    assert decode(f"{start}{text} +AGE- ~{{ab~}}".encode(), "a.txt") == f"{start}{text} +AGE- ~{{ab~}}"


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("iso-2022-jp", "田中: はい。"),
        ("utf-16-be", "田中太郎\n佐藤花子"),
        ("gbk", "郑伟: Yes."),
        ("cp437", "Zoé: Ça va."),
    ],
)
def test_a_stated_encoding_is_obeyed_where_the_bytes_look_like_another(encoding, text):
    assert decode(text.encode(encoding), "a.txt", encoding) == text


@pytest.mark.parametrize("stated", ["cp1252", "cp1251", "gbk", "utf-16"])
def test_utf_8_beside_a_stated_encoding_is_not_garbled(stated):
    assert decode("Li: 好的, 5 €.".encode(), "a.txt", stated) == "Li: 好的, 5 €."


def test_a_duckdb_file_is_told_to_use_a_query(tmp_path):
    duckdb.connect(tmp_path / "calls.duckdb").close()
    [problem] = read_user_corpus(tmp_path / "calls.duckdb", Corpus()).unreadable
    assert "query = \"ATTACH 'calls.duckdb'" in problem
    assert "UTF-8" not in problem
