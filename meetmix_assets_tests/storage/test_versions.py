"""A service's folder follows a promotion of which only the study's folder knows, as after a fetch."""

from datetime import UTC, datetime

import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.history import Answer, HistoryEntry, store_entry
from meetmix_assets.store.remote.claim import Claim
from meetmix_assets.store.remote.remote import Remote
from meetmix_assets.store.remote.uploading import upload_changes
from meetmix_assets.store.service import ServiceFolder

ANSWER = Answer(
    **dict.fromkeys(Answer.model_fields)
    | dict.fromkeys(("verdict", "reason", "system", "model", "baseline", "metric", "test_set"), "")
    | {"lower_is_better": False, "candidates": 1, "meetings": 1, "train_meetings": 1, "gaps": [], "weights": {}}
)


@pytest.fixture
def promoted(tmp_path):
    study, service, now = StudyFolder(tmp_path / "study"), ServiceFolder(tmp_path / "gpu"), datetime.now(UTC)
    study.create()
    entry = HistoryEntry(decided_at=now, answer=ANSWER, promoted="v1", promoted_at=now)
    with service.changing():
        service.start_version(study).mkdir()
        (service.root / "v1/weights").write_text("learnt")
        service.finish_version(entry)
    service.archive(study)
    store_entry(study, entry)
    return study


def test_an_empty_folder_gets_the_version_in_service(promoted, tmp_path):
    service = ServiceFolder(tmp_path / "served")
    service.catch_up(promoted)
    assert service.in_service(promoted) == "v1"
    assert (service.current / "weights").read_text() == "learnt"


@pytest.mark.services
def test_an_undo_reaches_a_machine_that_held_the_claim(promoted, bucket, tmp_path):
    gpu, service = Claim(Remote(promoted, bucket)), ServiceFolder(tmp_path / "gpu")
    [entry] = service.promotions()
    with gpu.held(despite_an_outage=False):
        upload_changes(gpu)
        server = Remote(StudyFolder(tmp_path / "server/study"), bucket)
        server.bucket.write_undo(entry.model_copy(update={"undone_at": datetime.now(UTC)}))
    with gpu.held(despite_an_outage=False):
        service.catch_up(promoted)
    assert not service.current.is_symlink()
    assert service.in_service(promoted) is None


def test_a_model_that_no_promotion_was_compared_with_is_not_replaced(promoted, tmp_path):
    service = ServiceFolder(tmp_path / "served")
    (service.root / "ours").mkdir(parents=True)
    service.current.symlink_to("ours")
    service.catch_up(promoted)
    with pytest.raises(MeetMixError, match="points to ours"):
        service.in_service(promoted)


def test_a_version_that_is_put_back_by_hand_outlives_a_failed_fetch(promoted, tmp_path):
    (promoted.promoted / "v1/version.tar").unlink()
    service = ServiceFolder(tmp_path / "served")
    service.catch_up(promoted)
    (tmp_path / "gpu/v1").rename(service.root / "v1")
    service.catch_up(promoted)
    assert (service.current / "weights").read_text() == "learnt"
