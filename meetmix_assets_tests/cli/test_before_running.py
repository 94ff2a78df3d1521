"""What `plan` forecasts, and what `run` checks first."""

import re
import shutil
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from polars.testing import assert_frame_equal
from safetensors.torch import load_file

from meetmix_assets.cli.plan import print_forecast
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine import before_running
from meetmix_assets.engine.before_running import check_before_running
from meetmix_assets.engine.forecast.estimate import Estimator
from meetmix_assets.engine.forecast.hardware import DEFAULT_GPU
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.engine.selection import select_partitions
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.study.searches import SEARCH_CAUTION
from meetmix_assets_tests.servers import free_port


def forecast(study, capsys):
    print_forecast(study.workspace, select_partitions(study.workspace))
    return capsys.readouterr().out


def check(study):
    check_before_running(study.workspace, select_partitions(study.workspace))


def test_before_pruning_the_figures_are_unpruned_and_the_rates_assumed(study, capsys):
    said = forecast(study, capsys)
    assert all(
        text in said
        for text in ("estimated, unpruned", "Pruning has not run", "assumed", "loss weight", "GB of memory")
    )
    check(study)
    assert not study.home.exists()


def test_the_plan_of_a_search_says_once_that_it_has_never_won(study, capsys):
    assert SEARCH_CAUTION not in forecast(study, capsys)
    study.edit('"balanced"', '"found"')
    study.append('[schemes.found]\nkind = "search"')
    assert forecast(study, capsys).count(SEARCH_CAUTION) == 1


@pytest.mark.parametrize("window", [400, 260])
def test_an_estimated_mixture_is_close_to_the_built_one(study, window, capsys):
    study.edit("window = 400", f"window = {window}")
    study.build(until="pruned_transcripts")
    assert "unpruned" not in forecast(study, capsys)
    estimate = Sizes(study.workspace).mixture("balanced_2K_pruned_s42")
    study.build(until="mixtures")
    built = Sizes(study.workspace).mixture("balanced_2K_pruned_s42")
    assert (estimate.is_built, built.is_built) == (False, True)
    assert_frame_equal(estimate.domains.cast({"tokens": float}), built.domains.cast({"tokens": float}), rel_tol=0.02)


def test_with_the_corpora_built_the_same_plan_needs_no_tokenizer(study, capsys, monkeypatch):
    counted = forecast(study, capsys)
    study.build(until="corpora")
    monkeypatch.setattr(ChatEncoder, "load", lambda _: pytest.fail("the tokenizer was loaded"))
    time_left = re.compile(r"take about \d+ \w+")  # It has shrunk by the time of the corpora.
    assert time_left.sub("", forecast(study, capsys)) == time_left.sub("", counted)


def test_the_hours_of_a_new_seed_come_from_this_studys_own_rates(built):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    costs = Estimator(built.workspace, Sizes(built.workspace), DEFAULT_GPU).remaining(
        select_partitions(built.workspace)
    )
    assert [(c.asset, len(c.partitions), c.basis) for c in costs] == [
        ("adapters", 1, "measured on 1; 2 epochs"),
        ("predictions", 1, "measured on 2"),
    ]
    [(seconds, tokens)] = built.sql("SELECT seconds, tokens FROM training_runs")
    assert costs[0].hours * 3600 == pytest.approx(seconds, rel=0.2)
    assert 2 * tokens < costs[0].tokens < 3 * tokens


def test_all_that_would_fail_is_listed_at_once_and_nothing_starts(study, tiny_model, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    server = f'engine = "openai"\nbase_url = "http://127.0.0.1:{free_port()}/v1"\nmax_retries = 0'
    study.append(
        f'[models.keyless]\nid = "a"\n{server}\napi_key_env = "UNSET_KEY"\n[models.down]\nid = "a"\n{server}\n'
        f'[models.absent]\nid = "./absent"\n[models.wide]\nid = "{tiny_model.location}"\nengine = "vllm"\ngpus = 2\n'
        '[[grid]]\nmodels = ["keyless", "down", "absent", "wide"]\nschemes = ["zero-shot"]'
    )
    study.edit("max_new_tokens = 12", "max_new_tokens = 2000")
    result = study.cli("run")
    expected = ["UNSET_KEY", "cannot be reached", "absent does not exist", "more GPUs than the 1", "context of"]
    assert [text for text in expected if text not in result.stderr] == []
    assert find_spec("vllm") or "extra `gpu`" in result.stderr
    assert (result.returncode, study.home.exists()) == (2, False)


def test_a_disk_too_small_for_the_adapters_is_named(built, monkeypatch):
    [file] = built.home.rglob("adapter_model.safetensors")
    size = sum(weight.nbytes for weight in load_file(file).values())
    built.edit("seeds = [42]", "seeds = [42, 1, 2, 3]")
    monkeypatch.setattr(before_running, "_SPARE_GB", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=(3 + 8) * size + 1))
    check(built)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=(3 + 8) * size - 1))
    with pytest.raises(MeetMixError, match="larger disk"):
        check(built)
