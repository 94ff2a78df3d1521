"""Claims, outages and conflicts, on folders of a few small files."""

import json
import shutil

import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.object_storage import OutageError, object_path
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.placeholders import fetch_weights
from meetmix_assets.store.remote import claim as claims
from meetmix_assets.store.remote.bucket import ConflictError, Index
from meetmix_assets.store.remote.claim import Claim, TakenOverError
from meetmix_assets.store.remote.cleaning import removing_there_too
from meetmix_assets.store.remote.copier import Copier
from meetmix_assets.store.remote.fetching import fetch
from meetmix_assets.store.remote.remote import Remote
from meetmix_assets.store.remote.uploading import not_copied, upload_changes
from meetmix_assets_tests.studies import eventually

pytestmark = pytest.mark.services

CHECKPOINT = "unfinished/adapters/a/0123/checkpoint.pt"
LABELS = "annotations/judge-1/labels.json"


class Machine:
    def __init__(self, home, url):
        self.root = home / "study"
        self.remote = Remote(StudyFolder(self.root), url)
        self.claim = Claim(self.remote)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def read(self, name):
        with self.remote.locked():
            fetch(self.remote, self.remote.bucket.read_index().index)
        fetch_weights(self.root)
        return (self.root / name).read_text()

    def held(self):
        return self.claim.held(despite_an_outage=True)

    def store(self, name=None, text=""):
        with self.held():
            if name:
                self.write(name, text)
            upload_changes(self.claim)

    def claim_and_vanish(self):
        with self.remote.locked():
            self.claim._take()


@pytest.fixture
def machine(tmp_path, bucket):
    return lambda name, url=bucket: Machine(tmp_path / name, url)


def test_a_second_machine_is_refused_while_the_first_renews_its_claim(machine):
    with machine("a").held(), pytest.raises(MeetMixError, match="Another machine is writing"), machine("b").held():
        pass


def test_a_copy_of_the_folder_does_not_inherit_its_claim(machine):
    a, b = machine("a"), machine("b")
    with a.held():
        shutil.copytree(a.root, b.root)
        with pytest.raises(MeetMixError, match="Another machine is writing"), b.held():
            pass


def test_processes_in_one_folder_share_the_claim_until_the_last_ends(machine):
    a = machine("a")
    with a.held():
        machine("a").store("seeds.json", "1")
        assert a.remote.bucket.read_index().index.is_claimed
    assert not a.remote.bucket.read_index().index.is_claimed


def test_a_killed_machine_takes_its_own_claim_again_without_waiting(machine, monkeypatch):
    machine("a").store("seeds.json", "1")
    machine("a").claim_and_vanish()
    monkeypatch.setattr(claims, "SECONDS_TO_LAPSE", 10**6)
    machine("a").store("seeds.json", "2")
    assert machine("b").read("seeds.json") == "2"


def test_a_machine_that_comes_back_after_a_takeover_changes_nothing(machine, monkeypatch):
    monkeypatch.setattr(claims, "SECONDS_TO_LAPSE", 1)
    a, b = machine("a"), machine("b")
    a.claim_and_vanish()
    b.store(CHECKPOINT, "b's")
    objects = b.remote.bucket.list_objects()
    a.write(CHECKPOINT, "a's")
    with pytest.raises(TakenOverError):
        upload_changes(a.claim)
    assert b.remote.bucket.list_objects() == objects
    assert machine("c").read(CHECKPOINT) == "b's"


def test_of_two_writes_on_one_reading_of_the_index_the_second_fails(machine):
    bucket = machine("a").remote.bucket
    for serial in (1, 2):  # The first creates the index, and the second replaces it.
        reading = bucket.read_index()
        bucket.replace_index(reading, Index(serial=serial))
        with pytest.raises(ConflictError):
            bucket.replace_index(reading, Index())


def test_an_upload_that_is_cut_short_leaves_the_earlier_checkpoint(machine, network):
    a = machine("a")
    a.store(CHECKPOINT, "first")
    with a.held():
        a.write(CHECKPOINT, "second" * 200_000)
        network.go_down(after_bytes=500_000)
        with pytest.raises(OutageError):
            upload_changes(a.claim)
    network.come_back()
    assert machine("b").read(CHECKPOINT) == "first"


def test_only_the_latest_checkpoint_is_kept(machine):
    a = machine("a")
    for text in ("first", "second"):
        a.store(CHECKPOINT, text)
    assert [object_path(address).read_text() for address in a.remote.bucket.list_objects()] == ["second"]


def test_the_losses_so_far_travel_with_a_checkpoint(machine):
    a, losses = machine("a"), CHECKPOINT.replace("checkpoint.pt", "step_losses.jsonl")
    a.write(losses, "1")
    a.store(CHECKPOINT, "weights")
    assert machine("b").read(losses) == "1"


def test_work_begun_in_an_outage_is_copied_when_it_ends(machine, network):
    a = machine("a")
    a.store("seeds.json", "1")
    network.go_down()
    with a.held(), Copier(a.claim).running():
        a.write(CHECKPOINT, "offline")
        network.come_back()
        assert eventually(lambda: not not_copied(a.remote), 60)
    assert machine("b").read(CHECKPOINT) == "offline"


def test_an_empty_machine_starts_nothing_in_an_outage(machine, network):
    a = machine("a")
    network.go_down()
    with pytest.raises(MeetMixError, match="Nothing was started"), a.held():
        pass


def test_clean_refuses_in_an_outage(machine, network):
    a = machine("a")
    a.store("seeds.json", "1")
    network.go_down()
    with pytest.raises(OutageError), removing_there_too(a.remote):
        pytest.fail("it would have erased here alone")


def test_clean_deletes_an_upload_that_was_never_listed(machine):
    a = machine("a")
    a.write(LABELS, "quotes")
    a.remote.bucket.upload(a.root, [LABELS])
    (a.root / LABELS).unlink()
    with removing_there_too(a.remote):
        pass
    assert not a.remote.bucket.list_objects()


def test_a_bucket_that_does_not_exist_is_named(machine, bucket):
    with pytest.raises(MeetMixError, match="bucket does not exist"), machine("a", f"{bucket}-not").held():
        pass


def test_a_wrong_key_is_no_outage_and_is_not_shown(machine, monkeypatch):
    machine("a").store("seeds.json", "1")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-and-wrong")
    with pytest.raises(MeetMixError, match="signature") as refusal, machine("a").held():
        pass
    assert "made-up" not in str(refusal.value)


def test_an_emptied_bucket_removes_nothing_here_and_is_filled_again(machine, bucket):
    a = machine("a")
    a.store(LABELS, "ana's")
    object_path(bucket).fs.rm(object_path(bucket).fs.find(bucket))
    a.store()
    assert machine("b").read(LABELS) == "ana's"


def test_weights_follow_the_study_to_another_address(machine, bucket):
    machine("a").store(CHECKPOINT, "weights")
    machine("b").store()
    machine("b", f"{bucket}/moved").store()
    assert machine("c", f"{bucket}/moved").read(CHECKPOINT) == "weights"


def test_labels_that_two_machines_changed_are_both_kept(machine):
    a, b = machine("a"), machine("b")
    a.write(LABELS, "ana's")
    b.store(LABELS, "li's")
    assert a.read(LABELS) == "li's"
    assert [file.read_text() for file in a.remote.folder.damaged.iterdir()] == ["ana's"]


def test_pins_that_two_machines_changed_are_merged(machine):
    a, b = machine("a"), machine("b")
    a.write("models.json", json.dumps({"both": "a's", "one": "a's"}))
    b.store("models.json", json.dumps({"both": "b's"}))
    assert json.loads(a.read("models.json")) == {"both": "b's", "one": "a's"}


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("../outside", "../outside"),
        ("hours/..", "hours/.."),
        ("dagster/dagster.yaml", "dagster/dagster.yaml"),
        ("partitions/a/b/c", "partitions/a/b/c/../../../../../outside"),
        ("partitions/a/b/c", "/outside"),
        ("seeds.json", "study_files.json"),
    ],
)
def test_an_index_that_names_a_file_outside_the_copied_parts_is_refused(machine, bucket, name, file):
    files = {f"{name}/manifest.json" if name.startswith("partitions") else name: "", file: ""}
    object_path(f"{bucket}/study/index.json").write_text(
        json.dumps({"items": {name: {"id": "0" * 32, "files": files}}})
    )
    with pytest.raises(MeetMixError, match="no part of a study"):
        machine("a").read(name)
