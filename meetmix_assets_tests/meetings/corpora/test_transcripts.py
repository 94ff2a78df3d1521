import io
import zipfile

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats import office
from meetmix_assets.meetings.corpora.transcripts import document_text
from meetmix_assets_tests.meetings.corpora.exports import cues, read_transcript, teams_vtt, word, zoom_vtt

TURNS = "Ana Ruiz: We meet at 10:30, and the café costs 5 < 6.\nLi, Wei (Finance): Yes.\nAna Ruiz: 12"
CUES = list(cues(TURNS))

EXPORTS = {
    "teams.vtt": teams_vtt(TURNS.replace("<", "&lt;")),
    "zoom.VTT": zoom_vtt(TURNS),
    "no blank lines.vtt": zoom_vtt(TURNS).replace("\n\n", "\n"),
    "double spaced.vtt": teams_vtt(TURNS).replace("\n", "\n\n"),
    "notes.vtt": zoom_vtt(TURNS, "WEBVTT - Board\n\nNOTE by Li\n\n").replace(
        "\n\n3\n", "\n\nNOTE check\nthis\n\nthird\n"
    ),
    "captions.srt": zoom_vtt(TURNS, "", ",").replace("Yes.", "<i>Yes.</i>").replace("Ana Ruiz: and the", "and\nthe"),
    "plain.txt": "\n".join(f"[00:01:0{n}] {speaker}: {text}" for n, (speaker, text) in enumerate(CUES)),
    "zoom captions.txt": "\n".join(f"[{speaker}] 10:02:03\n{text}\n" for speaker, text in CUES),
    "teams.docx": word(
        *("Board-20240301-Meeting Recording", "March 1, 2024, 10:00AM", "32m 10s", "Ana Ruiz started transcription"),
        *(f"\n{speaker}   0:0{n}\n{text}" for n, (speaker, text) in enumerate(CUES)),
        "Ana Ruiz stopped transcription",
    ),
    "older teams.docx": word(
        *(f"0:0:{n}.0 --> 0:0:{n}.9\n{speaker}\n{text}" for n, (speaker, text) in enumerate(CUES))
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_turns(name):
    export = EXPORTS[name]
    for data in (
        [export]
        if isinstance(export, bytes)
        else [export.replace("\n", "\r\n").encode(e) for e in ("utf-8-sig", "utf-16", "cp1252")]
    ):
        assert read_transcript(name, data) == TURNS


def test_words_of_an_unknown_speaker_are_not_given_to_the_last():
    data = b"WEBVTT\n\n00:01.000 --> 00:02.000\nAna: We agree.\n\n00:03.000 --> 00:04.000\nI object."
    assert read_transcript("zoom.vtt", data) == "Ana: We agree.\nI object."


def test_word_minutes_are_read_with_changes_accepted_and_with_their_tables():
    def edit(document):
        changed = document.add_paragraph("The vote was ")._p
        changed.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>lost</w:delText></w:r></w:del>"))
        changed.append(parse_xml(f"<w:moveFrom {nsdecls('w')}><w:r><w:t>moved</w:t></w:r></w:moveFrom>"))
        changed.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>carried.</w:t></w:r></w:ins>"))
        for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Action", "Li books the room."), strict=True):
            cell.text = text

    assert (
        document_text("m.docx", word("Minutes", edit=edit))
        == "Minutes\nThe vote was carried.\nAction | Li books the room."
    )


def zipped(xml):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", xml)
    return file.getvalue()


def test_xml_pulls_in_no_other_file(tmp_path):
    (tmp_path / "other.txt").write_text("OTHER")
    xml = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{(tmp_path / "other.txt").as_uri()}">]><d><p><t>&e;</t></p></d>'
    with pytest.raises(MeetMixError, match="declares XML entities"):
        document_text("m.docx", zipped(xml))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("m.docx", b"\xd0\xcf\x11\xe0 an old .doc", "older format"),
        ("m.docx", zipped("<d>" * 300 + "</d>" * 300), "damaged"),
        ("m.docx", zipped(" " * 2_000_000), "over the limit of 1 MB unpacked"),
        ("t.vtt", b"Ana: no cues here", "has no cues"),
        ("t.txt", b"\x89PNG\r\n" + bytes(range(256)), "is not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_its_cause(monkeypatch, name, data, message):
    monkeypatch.setattr(office, "MAX_UNPACKED_XML_MB", 1)
    with pytest.raises(MeetMixError, match=f"^{name} .*{message}"):
        read_transcript(name, data)


LABELLED = ["Ana: We start.", "Bo: The budget is fine.", "Ana: Then we vote.", "Bo: I agree."]


@pytest.mark.parametrize("stray", ["Break\t10:30", "[Lunch] 12:00", "Back at  1:15", "10:00 --> 10:30 coffee"])
@pytest.mark.parametrize("places", [[0], [1], [4], [1, 3], [0, 2, 4]])
def test_lines_with_a_time_among_labelled_turns_lose_nothing_and_invent_no_speaker(stray, places):
    lines = list(LABELLED)
    for place in reversed(places):
        lines.insert(place, stray)
    read = read_transcript("a.txt", "\n".join(lines).encode())
    assert [line for line in read.split("\n") if line in LABELLED] == LABELLED


def test_speech_above_the_first_heading_or_cue_or_like_a_notice_is_kept():
    text = "Weekly sync\nCan you hear me?\nAna  0:03\nI have started transcription\nBo  0:09\nGood.\nWe stop at  1:15"
    assert read_transcript("a.txt", text.encode()).split("\n") == [
        "Can you hear me?",
        "Ana: I have started transcription",
        "Bo: Good. We stop at 1:15",
    ]
    text = "Ana: Hello.\n\n1\n00:00:01,000 --> 00:00:02,000 Bo: Yes.\n\n2\n00:00:02,000 --> 00:00:03,000\nAna: No."
    assert read_transcript("a.srt", text.encode()) == "Ana: Hello.\nBo: Yes.\nAna: No."


def test_a_non_breaking_space_in_a_name_is_a_space():
    assert read_transcript("a.txt", "Ana\xa0Ruiz: One.\nAna Ruiz: Two.".encode()) == "Ana Ruiz: One. Two."
