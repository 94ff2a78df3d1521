import logging
from dataclasses import replace

import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE
from meetmix_assets_tests.meetings.corpora.archives import ami_files, meetingbank_lines, zipped
from meetmix_assets_tests.servers import serve

AMI = zipped(ami_files())
NAME = "ami_public_manual_1.6.2.zip"


@pytest.fixture
def ami_study(study, tiny_model):
    study.file.write_text(f'[corpora.ami]\n[tokens]\ntokenizer = "{tiny_model.location}"')
    return study


def test_a_corpus_is_fetched_once_for_all_studies_and_its_licence_is_shown(ami_study, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "meetmix")
    with serve(lambda _: (200, AMI, len(AMI))) as (address, asked):
        monkeypatch.setenv("MEETMIX_MIRROR", address)
        assert "not downloaded yet" in ami_study.to_do()["corpora/ami"][1]
        assert asked == []
        assert ami_study.build() == ["corpora/ami"]
        ami_study.edit("[corpora.ami]", 'name = "another"\n[corpora.ami]')
        assert ami_study.build() == ["corpora/ami"]
    assert asked == [f"/{NAME}"]
    assert "Licence: CC BY 4.0" in caplog.text
    [(message,)] = ami_study.sql("SELECT message FROM checks WHERE NOT passed")
    assert message == "train/dev/test is 1/0/0; the paper's Table 15 has 98/20/20."


def test_a_local_copy_is_preferred_and_is_not_needed_once_read(ami_study, tmp_path, monkeypatch):
    (tmp_path / NAME).write_bytes(AMI)
    monkeypatch.setenv("MEETMIX_CORPORA", str(tmp_path))
    assert ami_study.build() == ["corpora/ami"]
    monkeypatch.delenv("MEETMIX_CORPORA")
    assert (ami_study.to_do(), ami_study.build()) == ({}, [])


@pytest.mark.parametrize(
    ("response", "cause"),
    [((200, AMI[:99], len(AMI)), "cut off"), ((404, b"", 0), "HTTP 404"), ((200, b"<html>", 6), "no archive")],
    ids=["cut off", "not found", "a web page"],
)
def test_a_failed_download_says_which_file_to_put_where(ami_study, monkeypatch, response, cause):
    with serve(lambda _: response) as (address, _):
        monkeypatch.setenv("MEETMIX_MIRROR", address.replace("//", "//user:hunter2@"))
        with pytest.raises(MeetMixError, match=cause) as error:
            ami_study.build()
    place = ami_study.home / ".downloads" / NAME
    assert f"/{NAME} as {place}" in str(error.value)
    assert "hunter2" not in str(error.value)
    assert not place.exists()
    place.write_bytes(AMI)
    assert ami_study.build() == ["corpora/ami"]


def test_a_corpus_of_several_files_is_never_read_in_part(ami_study, monkeypatch):
    down = {"validation"}

    def respond(path):
        split = path.removeprefix("/meetingbank/").removesuffix(".json")
        body = meetingbank_lines(split).encode()
        return 503 if split in down else 200, body, len(body)

    ami_study.edit("corpora.ami", "corpora.mb")
    with serve(respond) as (address, asked):
        monkeypatch.setenv("MEETMIX_MIRROR", address)
        for _ in range(2):
            with pytest.raises(MeetMixError, match=r"validation\.json could not be downloaded"):
                ami_study.build()
        down.clear()
        ami_study.build()
    assert asked.count("/meetingbank/train.json") == 1
    assert ami_study.sql("SELECT count(*) FROM meetings") == [(6,)]


def test_a_download_whose_meetings_differ_from_the_recorded_digest_is_set_aside(ami_study, monkeypatch):
    monkeypatch.setitem(CATALOGUE, "ami", replace(CATALOGUE["ami"], meetings_digest="sha256:0"))
    with serve(lambda _: (200, AMI, len(AMI))) as (address, _):
        monkeypatch.setenv("MEETMIX_MIRROR", address)
        with pytest.raises(MeetMixError, match="do not match the digest"):
            ami_study.build()
    assert not (ami_study.home / ".downloads" / NAME).exists()
