import json
import shutil

import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.meetings.corpora import archive
from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE
from meetmix_assets.meetings.corpora.public.disfluency import fluent_text
from meetmix_assets.meetings.corpora.references import consolidate
from meetmix_assets_tests.meetings.corpora.archives import NITE, ami_files, meetingbank_lines, save_zip, xml

EPM = {
    "epm/train/2001-02-03/ep-2001-02-03-ch001-00.txt": (
        '<CHAPTER ID="1">\nFerries \n<SPEAKER ID="1" NAME="President. " AFFILIATION="">\n<P>\nWe begin.\n<P>\n'
        'Costs < 5 & rising.\n<SPEAKER ID="2" LANGUAGE="" NAME="">\n(Applause)\n'
    ),
    "epm/train/2001-02-03/min-2001-02-03-ch001-00.txt": "\n1. Ferries\n\nThe debate\nclosed.\n\n",
}


def test_ami_turns_are_in_time_order_by_role_and_fluent(tmp_path):
    [meeting] = CATALOGUE["ami"].read(save_zip(tmp_path / "ami.zip", ami_files()))
    assert (meeting.id, meeting.split, meeting.group_id) == ("XS1000a", "train", "XS1000")
    assert meeting.transcript == "PM: the TV?\nME: Yes. Café\nPM: Good"
    assert meeting.references == {"1": "Abstract:\nThey chose a set. It is small.\n\nDecisions:\nBuy it."}


def test_an_archive_reads_the_same_unpacked_repacked_or_with_macos_litter(tmp_path):
    expected = CATALOGUE["ami"].read(save_zip(tmp_path / "ami.zip", ami_files()))
    shutil.unpack_archive(tmp_path / "ami.zip", tmp_path / "outer" / "unpacked")
    tarred = tmp_path / shutil.make_archive(tmp_path / "ami", "xztar", tmp_path / "outer")
    littered = save_zip(tmp_path / "mac.zip", ami_files() | {"__MACOSX/words/._XS1000a.A.words.xml": "\0"})
    for paths in ([tmp_path / "outer"], [tarred], littered):
        assert CATALOGUE["ami"].read(paths) == expected


def test_icsi_rejoins_split_words_and_resolves_ranges_by_position(tmp_path):
    tokens = "W:You W:'re TRUNCW:th HYPH:- W:uh CM:, W:on LQUOTE:' W:belief HYPH:- W:net RQUOTE:' APOSS:'s W:side .:?"
    ids = ["w.9", *(f"w.1,{900 - n}" for n in range(13)), "w.2"]
    words = "".join(
        f'<w nite:id="{name}" c="{kind}">{text}</w>'
        for name, (kind, text) in zip(ids, (token.split(":") for token in tokens.split()), strict=True)
    )
    act = '<dialogueact starttime="1" participant="me001"><nite:child href="#id(w.9)..id(w.2)"/></dialogueact>'
    files = {}
    for name in ("Bed004", "Bed009", "Bed016", "Bmr005", "Bmr019", "Bro018", "Bns001"):
        files[f"ICSIplus/Words/{name}.A.words.xml"] = xml(words)
        files[f"ICSIplus/DialogueActs/{name}.A.dialogue-acts.xml"] = xml(act + '<dialogueact starttime="2"/>')
        files[f"x/abstractive/{name}.abssumm.xml"] = xml("<progress><sentence>Some.</sentence></progress>")
    meetings = CATALOGUE["icsi"].read(save_zip(tmp_path / "icsi.zip", files))
    assert [meeting.split for meeting in meetings] == ["test"] * 6
    assert meetings[0].transcript == "me001: You're, on belief-net's side?"


@pytest.mark.parametrize(
    ("spoken", "fluent"),
    [
        ("Um , so , uh , we we agree , um .", "so, we agree."),
        ("I think that that is very very two two", "I think that that is very very two two"),
        ("Uh .", ""),
        ("Mm-hmm .", "Mm-hmm."),
    ],
)
def test_disfluencies_go_and_meaning_stays(spoken, fluent):
    assert fluent_text(spoken.split()) == fluent


def test_europarlmin_has_a_turn_on_each_line_and_keeps_the_minutes_wraps(tmp_path):
    [meeting] = CATALOGUE["epm"].read(save_zip(tmp_path / "epm.zip", EPM))
    assert (meeting.id, meeting.group_id) == ("2001-02-03-ch001-00", "2001-02-03")
    assert meeting.transcript == "Ferries\nPresident: We begin. Costs < 5 & rising.\n(Applause)"
    assert meeting.references == {"1": "1. Ferries\n\nThe debate\nclosed."}


def test_elitr_takes_every_human_reference_and_no_system_output(tmp_path):
    official = "any/elitr-minuting-data-en"
    automin = "automin-2023-data-0531"
    transcript = "before\n(PERSON1) Hello <laugh/>\nagain.\n(PERSON2): Hi.\n(?PERSON1?) Me.\n(??) Who?"
    corpus = {
        f"{official}/train/meeting_en_train_001/transcript_MAN2_annot01.txt": "no labels\nat all",
        f"{official}/train/meeting_en_train_001/minutes_GENER_annot01.txt": "a",
        f"{official}/test2/meeting_en_test2_001/transcript_MAN_annot01.txt": transcript,
        f"{official}/test2/meeting_en_test2_001/minutes_GENER_Annot13.txt": "b",
        f"{official}/test2/meeting_en_test2_001/minutes_ORIG.txt": "c",
        f"{official}/test2/meeting_en_test2_001/alignment+transcript_MAN_annot01+minutes_GENER_annot13.txt": "1 2",
        "any/elitr-minuting-corpus-cs/test/meeting_cs_test_001/transcript_MAN_annot01.txt": "Ahoj",
    }
    supplement = {
        f"{automin}/test_data/Task-A/test2023-en/meeting_en_test2023_001/transcript_MAN_annot02.txt": "(PERSON3) So.",
        f"{automin}/test_data/Task-A/test2023-en/meeting_en_test2023_001/minutes_GENER_annot02.deidentified.txt": "d",
        f"{automin}/test_data/Task-D/test2023-en/meeting_en_test2_001/transcript_MAN_annot01.txt": transcript,
        f"{automin}/test_data/Task-D/test2023-en/meeting_en_test2_001/minutes_GENER_annot13.txt": "b",
        f"{automin}/test_data/Task-D/test2023-en/meeting_en_test2_001/minutes_GENER_TEAM_x.txt": "machine",
        f"{automin}/submissions-and-scores/x/meeting_en_test2023_001/minutes_GENER_gpt4.txt": "machine",
        f"{automin}/submissions-and-scores/y/meeting_en_test2023_001/minutes_GENER_annot02.txt": "machine",
    }
    save_zip(tmp_path / "ELITR-minuting-corpus.zip", corpus)
    save_zip(tmp_path / "automin-2023-data.zip", supplement)
    meetings = {m.subset: m for m in CATALOGUE["elitr"].read(CATALOGUE["elitr"].find_in(tmp_path))}
    assert {subset: (m.split, sorted(m.references.values())) for subset, m in meetings.items()} == {
        None: ("train", ["a"]),
        "test2": ("test", ["b", "c"]),
        "test2023": ("test", ["d"]),
    }
    assert meetings[None].transcript == "no labels\nat all"
    assert meetings["test2"].transcript == (
        "before\nPERSON1: Hello <laugh/> again.\nPERSON2: Hi.\nPERSON1: Me.\nUnknown: Who?"
    )
    assert CATALOGUE["epm"].find_in(tmp_path) == []


def test_the_training_reference_is_the_one_that_covers_the_others_and_not_the_longest():
    covering = "The budget passed. The hall is booked."
    references = {
        "1": "The budget passed.",
        "2": "Rain fell all day long. " * 9,
        "3": covering,
        "4": "The hall is booked.",
    }
    assert consolidate(references) == covering


@pytest.mark.parametrize("framing", ["lines", "array"])
def test_meetingbank_reads_the_same_from_hugging_face_and_zenodo(tmp_path, framing):
    hub = {f"{split}.json": meetingbank_lines(split) for split in ("train", "validation", "test")}
    zenodo = {"MeetingBank/Metadata/AbstractiveSummaries/test.json": '{"id": "x", "summary": "machine"}'}
    for name, lines in hub.items():
        rows = [
            {"id": row["uid"], "source": row["transcript"], "summary": row["summary"]}
            for row in map(json.loads, lines.splitlines())
        ]
        text = json.dumps(rows, indent=1) if framing == "array" else "\n".join(map(json.dumps, rows))
        zenodo[f"MeetingBank/Metadata/Splits/{name}"] = zenodo[f"MeetingBank/uploaded/Metadata/Splits/{name}"] = text
    meetings = CATALOGUE["mb"].read(save_zip(tmp_path / "hub.zip", hub))
    assert meetings == CATALOGUE["mb"].read(save_zip(tmp_path / "zenodo.zip", zenodo))
    assert sorted(meeting.split for meeting in meetings) == ["dev", "dev", "test", "test", "train", "train"]
    assert (meetings[0].id, meetings[0].group_id) == ("TownCouncil_01022000_test 0", "TownCouncil_01022000")


@pytest.mark.parametrize("form", ["zip", "gztar", "xztar"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "web page"])
def test_a_damaged_archive_is_named(tmp_path, form, damage):
    shutil.unpack_archive(save_zip(tmp_path / "whole.zip", EPM)[0], tmp_path / "tree")
    path = tmp_path / shutil.make_archive(tmp_path / "europarlmin", form, tmp_path / "tree")
    data = path.read_bytes()
    spot = data.index(b"-00.txt") + 12 if form == "zip" else len(data) // 2
    flipped = data[:spot] + bytes([data[spot] ^ 0xFF]) + data[spot + 1 :]
    path.write_bytes({"cut": data[:-12], "flipped": flipped, "web page": b"<html>Sign in</html>"}[damage])
    with pytest.raises(MeetMixError, match=f"{path.name} is damaged"):
        CATALOGUE["epm"].read([path])


@pytest.mark.parametrize(
    ("corpus", "files", "message"),
    [
        ("ami", {k: v for k, v in ami_files().items() if "B.words" not in k}, "XS1000a.B.words.xml is missing"),
        ("ami", {k: v for k, v in ami_files().items() if "B.dialog" not in k}, "XS1000a.B.dialog-act.xml is missing"),
        ("ami", ami_files() | {"words/XS1000a.A.words.xml": "<a>"}, "XS1000a.A.words.xml is not well-formed"),
        ("epm", dict(list(EPM.items())[:1]), "ep-2001-02-03-ch001-00.txt"),
        ("epm", ami_files(), "holds no meetings of EuroParlMin"),
    ],
)
def test_an_incomplete_corpus_names_what_it_lacks(tmp_path, corpus, files, message):
    with pytest.raises(MeetMixError, match=r"corpus\.zip") as error:
        CATALOGUE[corpus].read(save_zip(tmp_path / "corpus.zip", files))
    assert message in str(error.value)


def test_xml_cannot_pull_in_another_file(tmp_path):
    (tmp_path / "private.txt").write_text("PRIVATE")
    summary = (
        f'<!DOCTYPE r [<!ENTITY e SYSTEM "{(tmp_path / "private.txt").as_uri()}">]>'
        f"<nite:root {NITE}><abstract><sentence>A &e;</sentence></abstract></nite:root>"
    )
    files = ami_files() | {"abstractive/XS1000a.abssumm.xml": summary}
    assert "PRIVATE" not in CATALOGUE["ami"].read(save_zip(tmp_path / "ami.zip", files))[0].references["1"]


def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_MB", 1)
    with pytest.raises(MeetMixError, match="over the limit"):
        CATALOGUE["mb"].read(save_zip(tmp_path / "mb.zip", {"train.json": " " * 2_000_000}))
