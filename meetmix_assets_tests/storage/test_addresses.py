import pytest

from meetmix_assets.core import object_storage
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.object_storage import checked_address, object_path


@pytest.mark.parametrize(
    "address",
    ["s3://me:hush@bucket/a", "s3://me:hu/hush@bucket", "s3://bucket/a?secret=hush", "gs://hush/a", "s3:/hush", "hush"],
)
def test_an_address_of_another_form_is_refused_without_being_repeated(address):
    with pytest.raises(MeetMixError, match="s3://bucket/path") as refusal:
        checked_address(address)
    assert "hush" not in str(refusal.value)


def test_a_glob_of_partitioned_folders_is_no_address_with_keys():
    assert checked_address("s3://bucket/calls/month=2026-0?/day=*/*.parquet")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(object_storage, "find_spec", lambda name: None)
    with pytest.raises(MeetMixError, match="extra `storage`"):
        object_path("s3://bucket/a")


@pytest.mark.services
def test_an_address_is_a_path_on_the_server_that_the_environment_names(bucket):
    object_path(f"{bucket}/calls/a.txt").write_text("Hello")
    assert [file.read_text() for file in object_path(bucket).glob("calls/*.txt")] == ["Hello"]
