"""Damaged files are never shown as current, and a run makes again what it can."""

import os
import random
import shutil
import subprocess

import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store import integrity
from meetmix_assets.training.checkpoint import is_whole
from meetmix_assets_tests.studies import BALANCED, SmallStudy

SCORES = "SELECT system, metric, domain, score, ci_low, ci_high FROM scores WHERE status = 'current'"


def stored(study, pattern):
    return next(study.workspace.folder.partitions.glob(pattern))


def flip_a_byte(file):
    """Keeps the size and the time of the last write, as a failing disk does."""
    stat, data = file.stat(), bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def fill_with_noise(file):
    file.write_bytes(random.Random(0).randbytes(5000))


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("meeting_scores.parquet", os.remove),
        ("meeting_scores.parquet", flip_a_byte),
        ("manifest.json", fill_with_noise),
    ],
)
def test_damaged_scores_are_left_out_and_then_built_again(built, name, harm):
    before = set(built.sql(SCORES))
    harm(stored(built, f"metric_scores/{BALANCED}/*/{name}"))
    [(status, reason)] = built.to_do().values()
    assert (status, reason.startswith(f"damaged: {name}")) == ("missing", True)
    assert set(built.sql(SCORES)) == {row for row in before if row[0] != BALANCED}
    assert built.build() == [f"metric_scores/{BALANCED}"]
    assert set(built.sql(SCORES)) == before
    assert len(list(built.workspace.folder.damaged.iterdir())) == 1


def test_a_damaged_adapter_is_trained_again_only_when_asked_and_its_scores_stand(built, monkeypatch):
    monkeypatch.setattr(integrity, "_ALWAYS_READ_BYTES", 0)  # As for a real adapter, whose digest is remembered.
    assert built.to_do() == {}
    flip_a_byte(stored(built, f"adapters/{BALANCED}/*/adapter/adapter_model.safetensors"))
    assert list(built.to_do()) == [f"adapters/{BALANCED}"]
    with pytest.raises(MeetMixError, match=r"damaged: adapter/adapter_model\.safetensors has changed.*--rebuild"):
        built.build()
    assert built.build(rebuild=True) == [f"adapters/{BALANCED}"]


def test_damaged_caches_and_snapshots_are_made_again(built):
    before, folder = set(built.sql(SCORES)), built.workspace.folder
    for asset in ("mixtures", "predictions"):
        shutil.rmtree(folder.partitions / asset)
    derived = [*folder.cache.rglob("*.*"), *folder.snapshots.glob("*/*"), *folder.partitions.glob("*/*/in_use")]
    for file in derived:
        fill_with_noise(file)
    assert len(built.build()) == 3
    assert set(built.sql(SCORES)) == before


def test_a_damaged_history_of_runs_is_named(built):
    assert built.run_statuses() == []
    for file in built.workspace.folder.dagster.rglob("*.db"):
        fill_with_noise(file)
    shutil.rmtree(built.workspace.folder.partitions / "metric_scores")
    result = built.cli("run", "--skip-checks", "--until", "metric_scores")
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "Move that folder away" in result.stderr


def test_a_damaged_checkpoint_is_not_resumed(tmp_path):
    import torch

    torch.save({"weights": torch.ones(10_000)}, file := tmp_path / "checkpoint.pt")
    assert is_whole(file)
    flip_a_byte(file)
    assert not is_whole(file)
    file.write_bytes(file.read_bytes()[:2000])
    assert not is_whole(file)


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        ("mount --bind home home && mount -o remount,ro,bind home", "is read-only"),
        (
            "mv home copy && mkdir home && mount -t tmpfs -o size=40m tmpfs home && cp -a copy/. home && "
            "! cat /dev/zero > home/fill",
            "is full",
        ),
    ],
    ids=["read-only", "full"],
)
def test_a_disk_that_cannot_be_written_is_named(built, prepare, cause):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("a private mount needs unshare with user namespaces")
    built.edit("resamples = 200", "resamples = 300")
    script = f'{prepare} || exit 9; "$@" sql scores_by_domain; a=$?; "$@" run --skip-checks; echo $a $?'
    command = ["unshare", "-Urm", "sh", "-c", script, "sh", *built.command]
    result = subprocess.run(command, cwd=built.folder, env=built.environment, capture_output=True, text=True)
    assert (result.stdout.split(), "Traceback" in result.stderr) == (["2", "2"], False), result.stderr
    assert cause in result.stderr


EDITS = [
    ("study.toml", "resamples = 200", "resamples = 300"),
    ("study.toml", "max_new_tokens = 12", "max_new_tokens = 8"),
    ("study.toml", "learning_rate = 0.01", "learning_rate = 0.03"),
    ("design.jsonl", '"summary": "', '"summary": "Corrected. '),
]


@pytest.mark.services
def test_after_any_edits_undos_and_damage_every_current_score_is_that_of_a_fresh_build(built, tmp_path):
    draw, applied, fresh = random.Random(13), set(), {frozenset(): set(built.sql(SCORES))}

    def edit_or_undo():
        name, old, new = edit = draw.choice([*EDITS, *sorted(applied) * 2])
        old, new = (new, old) if edit in applied else (old, new)
        (built.folder / name).write_text((built.folder / name).read_text().replace(old, new))
        applied.symmetric_difference_update([edit])

    def harm():
        root = built.workspace.folder.root
        files = [f for part in ("partitions", "snapshots") for f in sorted((root / part).rglob("*")) if f.is_file()]
        draw.choice([os.remove, flip_a_byte, fill_with_noise])(draw.choice(files))

    def build():
        built.build(rebuild=True)
        assert set(built.sql(SCORES)) == fresh_scores()

    def fresh_scores():
        if (key := frozenset(applied)) not in fresh:
            copy = shutil.copytree(built.folder, tmp_path / str(len(fresh)), ignore=shutil.ignore_patterns("home"))
            SmallStudy(copy).build()
            fresh[key] = set(SmallStudy(copy).sql(SCORES))
        return fresh[key]

    for step in [*draw.choices([edit_or_undo, harm, build], weights=[3, 5, 1], k=30), build]:
        step()
        if current := set(built.sql(SCORES)):
            assert current <= fresh_scores()
