"""The cost of a study, with no token, no corpora and no network."""

import json
import socket
from statistics import fmean

import pytest

from meetmix_assets import open_study
from meetmix_assets.api.plan import forecast
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.forecast.corpus_sizes import typical_lengths
from meetmix_assets.engine.forecast.hardware import find_gpu_type
from meetmix_assets.engine.forecast.memory import training_memory
from meetmix_assets.engine.forecast.model_shapes import BUNDLED_SHAPES, _from_config, shape_of
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import select_partitions
from meetmix_assets.engine.vllm_sharing import engine_of, engine_starts, followers_of
from meetmix_assets.study.models import PAPER_MODELS
from meetmix_assets.study.training import Training


@pytest.fixture
def _no_network(monkeypatch):
    for name in ("connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, lambda *_: pytest.fail("the network was used"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a name was looked up"))


@pytest.mark.usefixtures("_no_network")
def test_the_papers_cost_needs_nothing_and_stores_nothing(tmp_path):
    quote = open_study("paper", tmp_path / "home").cost("H100", price=2.5, gpus=4)
    stages = {(stage.asset, stage.model): stage for stage in quote.stages}
    large, small, api = (
        stages["adapters", "mistral-7b"],
        stages["adapters", "llama-3.2-3b"],
        stages["predictions", "gpt-4o"],
    )
    assert (large.partitions, small.partitions, api.gpu_hours, quote.warnings) == (38, 6, (0, 0), [])
    assert all(0 < stage.money.low < stage.money.high for stage in quote.stages if stage.model)
    assert quote.total.money.low == pytest.approx(2.5 * quote.total.gpu_hours.low + api.money.low)
    assert large.elapsed_hours.high == pytest.approx(large.gpu_hours.high * 10 / 38)
    assert stages["pruned_transcripts", "gemma-3-27b"].disk_gb == pytest.approx(55, rel=0.05)
    assert not (tmp_path / "home").exists()


@pytest.mark.usefixtures("_no_network")
def test_the_pilot_takes_about_a_day_and_a_small_card_is_warned_of():
    pilot = open_study("paper-pilot")
    low, high = pilot.cost("h100").total.elapsed_hours
    assert 8 < low < 24 < high < 36
    assert pilot.cost("a100").total.gpu_hours.low > 2 * low
    assert "gemma-3-27b has 55 GB of weights" in pilot.cost("l40s").warnings[0]
    with pytest.raises(MeetMixError, match="Did you mean 'h100'"):
        pilot.cost("h10o")


def test_the_full_study_reuses_every_partition_of_the_pilot():
    pilot, paper = Workspace.open("paper-pilot"), Workspace.open("paper")
    assert pilot.folder == paper.folder
    assert pilot.study.model_dump(exclude={"grid", "judge"}) == paper.study.model_dump(exclude={"grid", "judge"})
    assert set(select_partitions(pilot)) < set(select_partitions(paper))
    costly = [p for p in select_partitions(pilot) if p.key != "study" and p.asset != "corpora"]
    assert list(map(Planner(pilot).fingerprint, costly)) == list(map(Planner(paper).fingerprint, costly))


def test_the_papers_study_starts_vllm_few_times_and_its_first_adapter_is_scored_at_once():
    paper = Workspace.open("paper")
    order = select_partitions(paper)
    on_vllm = [partition for partition in order if engine_of(paper, partition)]
    assert (len(on_vllm), len(engine_starts(paper, order))) == (74, 14)
    first = next(position for position, partition in enumerate(order) if partition.asset == "adapters")
    assert [partition.asset for partition in order[first : first + 3]] == ["adapters", "predictions", "metric_scores"]
    leader, *rest = (p for p in on_vllm if p.key.startswith("llama-3.2-3b_") and "zero" not in p.key)
    assert [len(followers_of(paper, leader, rest, (), jobs)) for jobs in (1, 2, 8)] == [5, 2, 0]


def test_the_plain_plan_times_each_model_by_its_size_without_the_corpora(monkeypatch):
    monkeypatch.setattr(
        "meetmix_assets.assets.pins.resolve_commit", lambda *_: (_ for _ in ()).throw(MeetMixError("No."))
    )
    paper = Workspace.open("paper")
    found = forecast(paper, select_partitions(paper))
    rates = {cost.model: cost.tokens_per_second for cost in found.costs if cost.asset == "adapters"}
    assert rates["llama-3.2-3b"] > 1.5 * rates["mistral-7b"]
    assert "Tables 10 and 13" in found.caveat


@pytest.mark.parametrize(
    ("corpus", "tokens", "meetings"),
    [("ami", 500e3, 76), ("icsi", 436e3, 33), ("elitr", 710e3, 64), ("epm", 14.9e6, 1554), ("mb", 15.4e6, 3903)],
)
def test_the_stand_in_lengths_give_the_papers_table_8(corpus, tokens, meetings):
    """That table is of pruned transcripts, so it may be somewhat shorter."""
    mean = fmean(
        min(16_384, length + minutes) for split, length, minutes in typical_lengths(corpus) if split == "train"
    )
    assert 0.95 < mean / (tokens / meetings) < 1.3


def test_a_shape_is_bundled_read_from_its_config_or_guessed_openly(smollm2):
    assert {model.id for model in PAPER_MODELS.values() if model.engine == "vllm"} <= BUNDLED_SHAPES.keys()
    read, bundled = _from_config(smollm2.location), BUNDLED_SHAPES[smollm2.location]
    assert (read.billions, read.key_width) == (pytest.approx(bundled.billions, rel=0.01), bundled.key_width)
    assert shape_of("someone/Llama-3.3-70B-Instruct").billions == 70
    assert "taken to be 7B" in shape_of("someone/minutes").doubt
    names = ("NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe", "NVIDIA A100-SXM4-40GB", "NVIDIA GeForce RTX 4090")
    assert [find_gpu_type(name).name for name in names] == ["h100", "h100-pcie", "a100-40gb", "rtx4090"]


def test_only_what_is_left_is_charged_for(built):
    def total():
        return json.loads(built.cli("plan", "--gpu", "a100", "--price", "2", "--json").stdout)["total"]

    assert (total()["partitions"], total()["money"]) == (0, [0, 0])
    built.edit("seeds = [42]", "seeds = [42, 7]")
    assert total()["partitions"] == 2
    assert "It assumes:" in built.cli("plan", "--gpu", "a100").stdout
    assert "need a type of GPU" in built.cli("plan", "--price", "2").stderr


def training_hours(study, gpu):
    stages = open_study(study.file, study.home).cost(gpu).stages
    return sum(stage.gpu_hours.middle for stage in stages if stage.asset == "adapters")


def test_an_adapter_that_is_only_copied_is_not_charged_for(study):
    alone = training_hours(study, "h100")
    study.append('[models.merging]\nlike = "tiny"\ngeneration = { long_meetings = "merge" }')
    study.edit('models = ["tiny"]', 'models = ["tiny", "merging"]')
    assert training_hours(study, "h100") == alone


def test_a_training_that_finished_on_a_gpu_corrects_the_price_on_that_card_and_on_others(built):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    assert training_hours(built, "a100") < 0.1  # Its time on a CPU says nothing.
    [file] = built.home.glob("*/partitions/adapters/*/*/manifest.json")
    manifest = json.loads(file.read_text())
    manifest["metadata"] |= {"device": "NVIDIA A100-SXM4-80GB", "seconds": 7200}
    file.write_text(json.dumps(manifest))
    assert training_hours(built, "a100") == pytest.approx(2, rel=0.1)
    assert 0.5 < training_hours(built, "h100") < 1.5


@pytest.mark.parametrize("card", ["Tesla T4", "Tesla V100-SXM2-16GB", "Tesla V100-SXM2-32GB"])
def test_a_card_without_bfloat16_needs_the_memory_of_float32(card):
    def needs(gpu, dtype):
        shape, training = shape_of(PAPER_MODELS["mistral-7b"].id), Training(bnb_4bit_compute_dtype=dtype)
        return training_memory(shape, training, 16_384, 1_000, find_gpu_type(gpu)).least_gb

    assert needs(card, "auto") == needs("h100", "float32") > 1.5 * needs("h100", "auto")


@pytest.mark.parametrize(
    ("model", "card", "dtype", "is_quadratic"),
    [
        (PAPER_MODELS["mistral-7b"].id, "t4", "bfloat16", True),
        (PAPER_MODELS["mistral-7b"].id, "t4", "auto", False),
        ("someone/gemma-2-9b-it", "h100", "auto", True),
        ("someone/gemma-2b-it", "h100", "auto", False),
    ],
)
def test_the_forecast_counts_attention_that_has_no_fused_kernel(model, card, dtype, is_quadratic):
    shape, training = shape_of(model), Training(bnb_4bit_compute_dtype=dtype)
    short, middle, long = (
        training_memory(shape, training, tokens, 100, find_gpu_type(card)).least_gb for tokens in (4000, 8000, 12_000)
    )
    assert (long - middle > 1.5 * (middle - short)) == is_quadratic


@pytest.mark.usefixtures("_no_network")
def test_the_plan_says_whether_training_fits_the_card(tmp_path):
    pilot = open_study("paper-pilot")
    assert any("Training mistral-7b needs" in line and "which fits" in line for line in pilot.cost("h100").assumptions)
    (tmp_path / "large.toml").write_text(
        "[corpora.ami]\n[training]\nper_device_train_batch_size = 8\n"
        '[[grid]]\nmodels = ["mistral-7b"]\nschemes = ["balanced"]\nbudgets = ["2M"]\n'
    )
    warnings = open_study(tmp_path / "large.toml", home=tmp_path).cost("a100-40gb").warnings
    assert any("Training mistral-7b needs" in line and "does not fit" in line for line in warnings)


@pytest.mark.usefixtures("_no_network")
@pytest.mark.parametrize(("engine", "fits"), [("vllm", True), ("transformers", False)])
def test_a_card_without_bfloat16_holds_the_weights_in_float32_under_transformers(tmp_path, engine, fits):
    (tmp_path / "old.toml").write_text(
        f'[corpora.ami]\n[models.mistral-7b]\nengine = "{engine}"\n'
        '[[grid]]\nmodels = ["mistral-7b"]\nschemes = ["balanced"]\nbudgets = ["2M"]\n'
    )
    warnings = open_study(tmp_path / "old.toml", home=tmp_path).cost("v100-32gb").warnings
    assert any("mistral-7b has 29 GB of weights" in line for line in warnings) != fits
