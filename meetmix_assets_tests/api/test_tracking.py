"""`[tracking] mlflow`, against MLflow's real server."""

import socket
from importlib.util import find_spec

import pytest

from meetmix_assets.assets.training.step_losses import STEP_LOSSES, read_step_losses, record_step_loss
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.listener import Listener
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.running import Run, RunOptions
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.engine.tracking import session
from meetmix_assets.store.outputs import Partition
from meetmix_assets.training import qlora
from meetmix_assets_tests.api.test_private_text import MARKER, files_with, plant
from meetmix_assets_tests.mlflow_server import mlflow_server
from meetmix_assets_tests.servers import free_port, serve
from meetmix_assets_tests.studies import BALANCED, eventually

needs_the_client = pytest.mark.skipif(not find_spec("mlflow"), reason="the extra `tracking` is not installed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mlflow")


@pytest.fixture(scope="module")
def server(folder):
    with mlflow_server(folder) as running:
        yield running


def track(study, address):
    study.append(f'[tracking]\nmlflow = "{address}"')


def run(study):
    """As `meetmix run --until metric_scores`, without Dagster."""
    tally = Run.checked(study.workspace, RunOptions("metric_scores", jobs=1, skip_checks=True)).build(Listener())
    assert not tally.exit_code


def stored_losses(study):
    adapter = study.workspace.outputs.last_used(Partition("adapters", BALANCED))
    return [(found.step, found.loss) for found in read_step_losses(adapter.folder)]


def test_every_step_has_its_loss(built):
    [(steps,)] = built.sql("SELECT optimiser_steps FROM training_runs")
    assert [step for step, _ in stored_losses(built)] == list(range(1, steps + 1))


def test_a_line_that_a_kill_cut_short_costs_no_other_step(tmp_path):
    for step in (1, 2, 3):
        record_step_loss(tmp_path, step, 5.0)
    (tmp_path / STEP_LOSSES).write_bytes((tmp_path / STEP_LOSSES).read_bytes()[:-4])
    for step in (2, 3):
        record_step_loss(tmp_path, step, 4.0)
    assert [(found.step, found.loss) for found in read_step_losses(tmp_path)] == [(1, 5.0), (2, 4.0), (3, 4.0)]


def test_the_setting_is_in_no_fingerprint(built):
    def fingerprints():
        planner = Planner(built.workspace)
        return [planner.state(partition).fingerprint for partition in all_partitions(built.workspace)]

    before = fingerprints()
    track(built, "http://127.0.0.1:5000")
    assert fingerprints() == before


def test_a_missing_client_is_named_before_anything_is_built(study, monkeypatch):
    monkeypatch.setattr(session, "find_spec", lambda _: None)
    track(study, "http://127.0.0.1:5000")
    with pytest.raises(MeetMixError, match="its extra `tracking`"):
        run(study)
    assert not study.workspace.folder.partitions.exists()


@pytest.mark.services
def test_a_resumed_training_is_one_run_with_settings_losses_scores_and_no_text(study, server, folder, monkeypatch):
    def killed_in_the_second_epoch(*arguments):
        if list(study.workspace.folder.unfinished.rglob("checkpoint.pt")):
            assert eventually(lambda: [r for r in server.runs("small") if "train_loss" in r["metrics"]], 120)
            raise KeyboardInterrupt
        save_checkpoint(*arguments)

    save_checkpoint, meetings = qlora.save_checkpoint, [plant(study, split) for split in ("train", "dev", "test")]
    track(study, server.address)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(qlora, "save_checkpoint", killed_in_the_second_epoch)
        run(study)
    [killed] = server.runs("small")
    assert killed["status"] == "KILLED"

    run(study)
    [sent] = server.runs("small")
    assert (sent["run_id"], sent["run_name"], sent["status"]) == (killed["run_id"], BALANCED, "FINISHED")
    assert sent["params"].items() >= {"training.learning_rate": "0.01", "seed": "42", "scheme": "balanced"}.items()
    assert server.history(sent, "train_loss") == stored_losses(study)
    dev_losses = [(loss,) for _, loss in server.history(sent, "dev_loss")[1:]]
    assert dev_losses == study.sql("SELECT dev_loss FROM training_epochs ORDER BY epoch")
    scores = dict(study.sql(f"SELECT metric || '/' || domain, score FROM scores WHERE system = '{BALANCED}'"))
    assert {name: score for name, score in sent["metrics"].items() if "/" in name} == scores != {}
    assert [files_with(text, folder) for text in (MARKER, *meetings)] == [[]] * 4


@pytest.mark.services
def test_what_a_server_missed_while_it_was_down_is_sent_once(built, server, caplog):
    built.home.joinpath("small").rename(built.home / "later")
    built.edit('name = "small"', 'name = "later"')
    track(built, down := f"http://127.0.0.1:{free_port()}")
    run(built)
    assert "MLflow is not up to date, because the address" in caplog.text
    built.edit(down, server.address)
    run(built)
    assert built.materialize("metric_scores", BALANCED).success
    [sent] = server.runs("later")
    assert server.history(sent, "train_loss") == stored_losses(built)
    assert sent["start_time"] < sent["end_time"]
    assert len(server.history(sent, "rouge1/macro")) == 1


@needs_the_client
@pytest.mark.services
def test_a_server_that_hangs_fails_nothing(built, caplog, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "3600")
    monkeypatch.setattr(session, "_SECONDS_TO_FINISH", 1)
    with socket.create_server(("127.0.0.1", 0)) as never_answers:
        never_answers.settimeout(120)
        track(built, f"http://127.0.0.1:{never_answers.getsockname()[1]}")
        with session.tracking(built.workspace):
            asking, _ = never_answers.accept()
        asking.close()
    assert "because it is slow" in caplog.text


@needs_the_client
@pytest.mark.services
def test_a_token_that_the_server_repeats_reaches_no_log_or_file(built, caplog, capfd, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", MARKER)
    refusal = f'{{"error_code": "PERMISSION_DENIED", "message": "{MARKER} has expired"}}'.encode()
    with serve(lambda _: (403, refusal, len(refusal))) as (address, _):
        track(built, address)
        run(built)
    assert "refuses the credentials" in caplog.text
    assert MARKER not in caplog.text + "".join(capfd.readouterr())
    assert files_with(MARKER, built.home) == []
