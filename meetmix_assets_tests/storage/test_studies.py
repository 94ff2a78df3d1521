"""Whole studies on several machines, which are folders here, around a real S3 server."""

import io
import os
import shutil
import time
from multiprocessing import get_context

import polars as pl
import pytest

from meetmix_assets.api.cleaning.in_storage import clean_with_storage
from meetmix_assets.api.promote import fetch_current_version
from meetmix_assets.api.run import RunFailedError
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.object_storage import OutageError, object_path
from meetmix_assets.engine.storage import fetched, remote_of, writing
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.remote.uploading import not_copied
from meetmix_assets.training import qlora
from meetmix_assets_tests.studies import BALANCED, eventually, failure_of, read_rows
from meetmix_assets_tests.weekly import WeeklyStudy

pytestmark = pytest.mark.services

ADAPTER = Partition("adapters", BALANCED)
SCORES = "SELECT system, domain, meeting_id, metric, score FROM meeting_scores ORDER BY ALL"


def run_and_hang_after_an_epoch(study, environment):
    os.environ.clear()
    os.environ.update(environment)
    save = qlora.save_checkpoint
    qlora.save_checkpoint = lambda *arguments: (save(*arguments), time.sleep(600))
    study.open().run()


def adapter_of(study):
    return study.workspace.outputs.last_used(ADAPTER)


def weights_in(study):
    return [file for file in study.home.rglob("*") if file.suffix in (".safetensors", ".pt", ".tar")]


def copied(study):
    return list(remote_of(study.workspace).bucket.read_index().index.items)


def text_in(bucket):
    filesystem = object_path(bucket).fs
    objects = filesystem.cat(filesystem.find(bucket))
    tables = (pl.read_parquet(io.BytesIO(data)).rows() for key, data in objects.items() if key.endswith(".parquet"))
    return repr([*objects.values(), *tables])


def remove_a_test_meeting(study):
    """Returns words that only this meeting has."""
    rows = read_rows(study.folder / "design.jsonl")
    meeting = next(row for row in rows if row["split"] == "test")
    study.remove_meetings("design", meeting["id"])
    return max(meeting["source"].split("\n"), key=len).replace("'", "\n").split("\n")[0][-40:]


def test_a_run_killed_in_a_training_is_finished_elsewhere_as_if_unbroken(
    built, bucket, elsewhere, tiny_model, tmp_path, caplog
):
    first = elsewhere(built, "first")
    first.append(f'[storage]\nurl = "{bucket}"')
    run = get_context("forkserver").Process(target=run_and_hang_after_an_epoch, args=[first, first.environment])
    run.start()
    try:
        eventually(lambda: not run.is_alive() or any(name.endswith("checkpoint.pt") for name in copied(first)))
    finally:
        run.kill()
        run.join()
    finished = {str(partition) for partition in first.partitions()} - first.to_do().keys()
    assert finished
    second = elsewhere(first, "second")
    second.edit(tiny_model.location, str(shutil.copytree(tiny_model.location, tmp_path / "model")))
    shutil.rmtree(first.folder)

    with caplog.at_level("INFO", "meetmix"):
        result = second.open().run()

    assert "resuming after 1 epochs" in caplog.text
    assert finished <= set(result.current)
    weights = "adapter/adapter_model.safetensors"
    assert adapter_of(second).manifest.files[weights] == adapter_of(built).manifest.files[weights]
    assert second.sql(SCORES) == built.sql(SCORES)
    assert not any(name.endswith("checkpoint.pt") for name in copied(second))


def test_a_laptop_gets_the_answers_without_weights_while_another_machine_writes(stored, elsewhere):
    laptop = elsewhere(stored)
    for corpus in laptop.folder.glob("*.jsonl"):
        corpus.unlink()
    with writing(stored.workspace):
        study = laptop.open()
        assert study.sql(SCORES).rows() == stored.sql(SCORES)
        assert study.advise().ranking == stored.open().advise().ranking
        assert study.report().exists()
    assert study.plan().filter(asset="adapters")["status"].to_list() == ["current"]
    assert not weights_in(laptop)


def test_each_week_on_an_empty_machine_has_the_version_in_service(bucket, tiny_model, tmp_path, network):
    first = WeeklyStudy.create(tmp_path / "first", tiny_model)
    first.append(f'[storage]\nurl = "{bucket}"')
    second, server = (WeeklyStudy(shutil.copytree(first.folder, tmp_path / name)) for name in ("second", "server"))
    first.open().run(until="gate")
    weights = (first.open().promote().promoted / "adapter_model.safetensors").read_bytes()
    shutil.rmtree(first.folder)

    second.new_week(2)
    second.edit("margin = 0.3", "margin = 30")
    second.open().run(until="gate", rebuild=True)
    network.go_down()
    with pytest.raises(OutageError):
        second.open().promote()
    network.come_back()
    result = second.open().promote()
    assert (result.baseline, result.baseline_version, second.current) == ("frozen_live", "v1", "v2")

    server.open().sql("FROM decision_history")
    assert not server.served.exists()
    assert not weights_in(server)
    assert fetch_current_version(server.workspace).samefile(server.served / "current")
    assert server.current == "v2"
    server.open().undo_promotion(allow_removed_meetings=True)
    assert (server.served / "current/adapter_model.safetensors").read_bytes() == weights
    assert (second.open().gate().baseline_version, second.current) == ("v1", "v1")

    clean_with_storage(second.workspace, delete=[second.workspace.folder.promoted / "v2"])
    assert [path.parent.name for path in object_path(bucket).rglob("*.tar")] == ["v1"]


def test_a_laptop_without_the_served_folder_sees_the_gates_answer_and_the_promotion(bucket, tiny_model, tmp_path):
    gpu = WeeklyStudy.create(tmp_path / "gpu", tiny_model)
    gpu.append(f'[storage]\nurl = "{bucket}"')
    laptop = WeeklyStudy(shutil.copytree(gpu.folder, tmp_path / "laptop"))
    history = "SELECT verdict, promoted FROM decision_history"
    for asset in ("likelihood_scores", "metric_scores", "audit"):
        gpu.build(until=asset)
    gpu.open().gate()
    assert laptop.open().sql(history).rows() == [("promote", None)]
    gpu.open().promote()
    assert laptop.open().sql(history).rows() == [("promote", "v1")]


def test_export_fetches_only_its_adapter(stored, elsewhere, tmp_path):
    stored.edit("seeds = [42]", "seeds = [42, 43]")
    stored.build(until="adapters")
    laptop = elsewhere(stored)
    exported = laptop.open().export(BALANCED, tmp_path / "export") / "adapter_model.safetensors"
    assert [file.read_bytes() for file in weights_in(laptop)] == [exported.read_bytes()]


def test_a_worker_without_the_keys_gets_the_weights_that_it_needs(stored, elsewhere, monkeypatch):
    monkeypatch.setattr("meetmix_assets.assets.training.adapters.fetch_weights", lambda folder: None)
    other = elsewhere(stored)
    other.edit("max_new_tokens = 12", "max_new_tokens = 11")
    assert f"predictions/{BALANCED}" in other.build(until="predictions")


def test_a_renamed_model_copies_the_stored_adapter(stored, elsewhere, monkeypatch):
    monkeypatch.delattr(qlora, "train_adapter")
    other = elsewhere(stored)
    other.edit("[models.tiny]", "[models.small]")
    other.edit('models = ["tiny"]', 'models = ["small"]')
    assert other.build(until="adapters") == [f"adapters/{BALANCED.replace('tiny', 'small')}"]


def test_weights_that_are_damaged_in_storage_make_a_damaged_adapter(stored, bucket, elsewhere, tmp_path):
    [weights] = object_path(bucket).rglob("*.safetensors")
    weights.write_bytes(weights.read_bytes()[:-10])
    laptop = elsewhere(stored)
    with pytest.raises(MeetMixError, match="missing or damaged"):
        laptop.open().export(BALANCED, tmp_path / "export")
    assert laptop.to_do()[str(ADAPTER)][1].startswith("damaged")


def test_the_ui_fetches_before_it_materializes_and_copies_afterwards(stored, elsewhere):
    other = elsewhere(stored)
    other.edit("max_new_tokens = 12", "max_new_tokens = 11")
    before = copied(other)
    assert other.materialize("predictions", BALANCED).success
    assert [
        name for name in copied(other) if name.startswith(f"partitions/predictions/{BALANCED}") and name not in before
    ]


def test_a_job_on_a_second_machine_is_refused(stored, elsewhere):
    with writing(stored.workspace):
        assert "Another machine is writing" in failure_of(elsewhere(stored).run_job("build_what_is_missing"))


def test_an_outage_lets_the_training_finish_and_the_run_says_what_is_not_copied(stored, network, monkeypatch):
    stored.edit("seeds = [42]", "seeds = [43]")
    save = qlora.save_checkpoint
    monkeypatch.setattr(qlora, "save_checkpoint", lambda *arguments: (network.go_down(), save(*arguments)))
    with pytest.raises(RunFailedError, match=r"Not yet copied.*adapters/tiny_balanced_2K_pruned_s43") as failure:
        stored.open().run(until="adapters")
    assert "adapters/tiny_balanced_2K_pruned_s43" in failure.value.result.built
    network.come_back()
    assert stored.open().run(until="adapters").built == []
    assert any(name.startswith("partitions/adapters/tiny_balanced_2K_pruned_s43") for name in copied(stored))


def test_clean_erases_a_meeting_from_storage(stored, bucket):
    words = remove_a_test_meeting(stored)
    assert words in text_in(bucket)
    stored.build(until="corpora")
    clean_with_storage(stored.workspace)
    assert words not in text_in(bucket)


def test_clean_names_the_promoted_versions_when_it_erases(stored):
    (stored.workspace.folder.promoted / "v1").mkdir(parents=True)
    remove_a_test_meeting(stored)
    stored.build(until="corpora")
    assert any("promoted/v1" in line for line in clean_with_storage(stored.workspace, dry_run=True).kept)


def test_a_machine_that_still_has_an_erased_meeting_uploads_nothing(stored, bucket, elsewhere):
    stale, empty = elsewhere(stored, "stale"), elsewhere(stored, "empty")
    fetched(stale.workspace)
    words = remove_a_test_meeting(stored)
    stored.build(until="corpora")
    clean_with_storage(stored.workspace)
    for machine in (stale, empty):
        with pytest.raises(MeetMixError, match="has erased"):
            machine.build()
    assert words not in text_in(bucket)

    remove_a_test_meeting(stale)
    assert clean_with_storage(stale.workspace).erased_meetings
    assert f"predictions/{BALANCED}" in stale.build()
    assert not not_copied(remote_of(stale.workspace))
    assert words not in text_in(bucket)


def test_clean_with_last_weeks_files_removes_nothing(stored, elsewhere):
    laptop = elsewhere(stored)
    remove_a_test_meeting(stored)
    stored.build(until="corpora")
    before = copied(stored)
    with pytest.raises(MeetMixError, match="Nothing was removed"):
        clean_with_storage(laptop.workspace)
    assert copied(stored) == before


def test_clean_deletes_a_named_adapter_in_both_places(stored, bucket):
    clean_with_storage(stored.workspace, delete=[adapter_of(stored).folder])
    assert not weights_in(stored)
    assert not list(object_path(bucket).rglob("*.safetensors"))


def test_clean_deletes_nothing_outside_the_study(stored):
    with pytest.raises(MeetMixError, match="is not an output"):
        clean_with_storage(stored.workspace, delete=[stored.file])


def test_clean_says_that_it_misses_a_copy_that_the_study_file_no_longer_names(built):
    built.workspace.folder.storage.mkdir()
    assert "not cleaned without [storage]" in clean_with_storage(built.workspace, dry_run=True).kept[-1]


def test_clean_keeps_in_storage_what_was_deleted_by_hand(stored):
    before = copied(stored)
    shutil.rmtree(stored.workspace.folder.partitions)
    clean_with_storage(stored.workspace)
    assert set(before) <= set(copied(stored))
    assert stored.to_do() == {}
