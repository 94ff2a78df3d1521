import json
import tarfile
from itertools import product
from pathlib import Path

import polars as pl
import pytest
import torch
from bitsandbytes.nn import Linear4bit
from polars.testing import assert_frame_equal
from safetensors.torch import load_file
from transformers import Phi3Config

import meetmix_assets as mm
from meetmix_assets.assets import engines
from meetmix_assets.cli.report import build_report
from meetmix_assets.meetings.corpora.user_corpus import Reading
from meetmix_assets.store.migrations import Release
from meetmix_assets.store.outputs import Partition
from meetmix_assets.training import qlora
from meetmix_assets_tests.languages import japanese_rows
from meetmix_assets_tests.scripted import ScriptedEngine, literal_judge
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, SmallStudy, write_rows
from meetmix_assets_tests.tiny_models import SMALL, save_model

STOPPED = "tiny_balanced_2K_pruned_s2"
ROUNDING = 1e-5
# What a later release may ask the judge anew. The costly facts and verdicts are not among them.
JUDGED_ANEW = ("fact_kinds", "fact_scores")


def stored_study(name, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return SmallStudy(tmp_path / name)


def stored_to_do(study):
    return {name: state for name, state in study.to_do().items() if name.partition("/")[0] not in JUDGED_ANEW}


def assert_every_stored_row_is_shown(study):
    in_use = [pointer.with_name(pointer.read_text()) for pointer in study.home.rglob("in_use")]
    files = [file for folder in in_use for file in folder.glob("*.parquet")]
    assert files
    for table in {file.stem for file in files}:
        # The stored intervals were too narrow. They are computed again from the same scores.
        replaced = ["ci_low", "ci_high"] if table == "score_estimates" else []
        stored = pl.concat(pl.read_parquet(file) for file in files if file.stem == table)
        stored = stored.drop("status", *replaced, strict=False)
        columns = ", ".join(f'"{column}"' for column in stored.columns)
        shown = pl.DataFrame(study.sql(f"SELECT {columns} FROM {table}"), stored.schema, orient="row")
        assert_frame_equal(shown, stored, check_row_order=False)


def test_a_study_stored_in_format_1_opens_whole_and_every_costly_result_is_current(tmp_path):
    study = stored_study("format_1", tmp_path)
    # BERTScore is computed again, on whole texts and with its precision and recall.
    assert set(stored_to_do(study).values()) == {("outdated", "metrics.bertscore_whole is now True")}
    assert len(study.sql("SELECT DISTINCT asset FROM partitions WHERE status = 'current'")) == 7
    assert_every_stored_row_is_shown(study)


def test_all_fifteen_assets_and_the_labels_open_and_every_costly_result_is_current(tmp_path):
    study = stored_study("format_1_all_assets", tmp_path)
    assert study.sql("SELECT count(DISTINCT asset) FROM partitions WHERE status != 'missing'") == [(15,)]
    # The folder of transcripts is read again, which takes seconds and changes nothing that is built on it.
    assert stored_to_do(study) == {"corpora/standup": ("outdated", "transcript reader is now 3")}
    outdated = {asset for (asset,) in study.sql("SELECT asset FROM partitions WHERE status != 'current'")}
    assert outdated <= {*JUDGED_ANEW, "corpora", "audit", "agreement", "contrasts", "report"}
    assert_every_stored_row_is_shown(study)

    agreement = study.sql("SELECT * EXCLUDE (status) FROM agreement ORDER BY ALL")
    assert build_report(study.workspace, None) == 0
    assert agreement
    assert study.sql("SELECT * EXCLUDE (status) FROM agreement WHERE status = 'current' ORDER BY ALL") == agreement


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-20])])
def test_a_lost_table_is_noticed_though_the_manifest_lists_no_files(tmp_path, harm):
    study = stored_study("format_1_all_assets", tmp_path)
    harm(next(study.home.glob(f"*/partitions/metric_scores/{BALANCED}/*/meeting_scores.parquet")))
    assert study.to_do()[f"metric_scores/{BALANCED}"] == ("missing", "damaged: meeting_scores.parquet cannot be read")


def test_likelihood_a_search_and_an_entailment_judge_stay_current_and_a_custom_metric_opens(tmp_path):
    study = stored_study("format_1_in_progress", tmp_path)
    # Custom metrics are scored again, because the libraries and files behind the stored scores are not known.
    to_do = {name: status for name, (status, _) in stored_to_do(study).items() if not name.startswith("custom_scores/")}
    assert set(to_do.values()) == {"missing"}
    assert all(partition.endswith(STOPPED) for partition in to_do)
    current = {asset for (asset,) in study.sql("SELECT asset FROM partitions WHERE status = 'current'")}
    assert current >= {"likelihood_scores", "pilots", "searched_shares", "judge_scores"}
    assert_every_stored_row_is_shown(study)


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("format_1_all_assets", Release.FIRST),
        ("format_1_in_progress", Release.FILE_DIGESTS),
        ("format_1_auto_seeds", Release.LANGUAGES_AND_LAYOUTS),
    ],
)
def test_a_manifest_without_a_release_gets_that_of_its_writer(tmp_path, name, release):
    outputs = stored_study(name, tmp_path).workspace.outputs
    assert {output.manifest.release for p in outputs.stored_partitions() for output in outputs.versions(p)} == {release}


def test_a_manifest_that_counts_four_fixes_is_of_the_release_that_made_them(built):
    [file] = built.home.glob(f"*/partitions/predictions/{ZERO_SHOT}/*/manifest.json")
    manifest = json.loads(file.read_text()) | {"fixes": 4}
    del manifest["release"]
    file.write_text(json.dumps(manifest))
    stored = built.workspace.outputs.last_used(Partition("predictions", ZERO_SHOT))
    assert stored.manifest.release == Release.STRUCTURE_AND_SCRIPTS


def test_a_stored_folder_opens_without_its_study_file(tmp_path):
    shared = mm.open_study(stored_study("format_1_in_progress", tmp_path).home / "stored")
    assert shared.advise().leader.name == "external_vendor"
    assert "external_vendor" in shared.report().read_text()


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """The study with a checkpoint, whose base model has on any CPU the weights that the checkpoint was trained on.

    It was trained with AVX-512, where bitsandbytes unpacks a layer that is narrower than a block of 64 weights with the
    first block's scale throughout. Other CPUs give each block its own scale, so here all the scales are made the first.
    """
    load_base_model = qlora.load_base_model

    def load_as_it_was_trained(*arguments):
        model = load_base_model(*arguments)
        for layer in model.modules():
            if isinstance(layer, Linear4bit) and layer.in_features < layer.weight.blocksize:
                scales = layer.weight.quant_state.absmax
                scales.fill_(scales[0].item())
        return model

    monkeypatch.setattr(qlora, "load_base_model", load_as_it_was_trained)
    return stored_study("format_1_in_progress", tmp_path)


def gap_to_the_uninterrupted_adapter(study):
    [file] = study.home.glob(f"*/partitions/adapters/{STOPPED}/*/adapter/adapter_model.safetensors")
    resumed, expected = load_file(file), load_file(study.folder / "uninterrupted/adapter_model.safetensors")
    assert resumed.keys() == expected.keys()
    return torch.cat([(resumed[name] - expected[name]).flatten() for name in expected]).abs().max().item()


def test_a_stored_checkpoint_resumes_to_the_adapter_of_an_uninterrupted_training(stopped, monkeypatch):
    steps, apply_gradients = [], qlora.apply_gradients
    monkeypatch.setattr(qlora, "apply_gradients", lambda *arguments: steps.append(apply_gradients(*arguments)))
    assert stopped.build(until="adapters") == [f"adapters/{STOPPED}"]
    assert len(steps) == 2  # Of six.
    assert gap_to_the_uninterrupted_adapter(stopped) < ROUNDING


def test_a_resume_that_loses_the_optimisers_state_gives_another_adapter(stopped, monkeypatch):
    restore_checkpoint = qlora.restore_checkpoint

    def restore_without_the_moments(file, model, optimiser, schedule):
        state = restore_checkpoint(file, model, optimiser, schedule)
        optimiser.state.clear()
        return state

    monkeypatch.setattr(qlora, "restore_checkpoint", restore_without_the_moments)
    stopped.build(until="adapters")
    assert gap_to_the_uninterrupted_adapter(stopped) > 10 * ROUNDING


def test_a_stored_judge_score_gets_an_interval_that_allows_for_series(tmp_path):
    study = stored_study("format_1_in_progress", tmp_path)
    [file] = study.home.glob("*/partitions/judge_scores/external_vendor/*/score_estimates.parquet")
    stored = pl.read_parquet(file).filter(metric="completeness", domain="design").row(0, named=True)
    where = "system = 'external_vendor' AND metric = 'completeness' AND domain = 'design'"
    [(status, score, high)] = study.sql(f"SELECT status, score, ci_high FROM scores WHERE {where}")
    assert (status, score) == ("current", pytest.approx(stored["score"]))
    assert high > stored["ci_high"]


@pytest.fixture
def auto_seeds(tmp_path):
    return stored_study("format_1_auto_seeds", tmp_path)


def test_a_study_with_automatic_seeds_opens_whole(auto_seeds):
    assert_every_stored_row_is_shown(auto_seeds)


def test_every_costly_result_of_a_study_with_automatic_seeds_is_current(auto_seeds):
    stored = {folder.name for folder in auto_seeds.home.glob("*/partitions/*")}
    assert stored >= {"written_minutes", "calibrations", "confirmations", "reference_facts", "judge_scores"}
    shown = auto_seeds.sql("SELECT asset, status FROM partitions")
    assert {asset for asset, status in shown if status != "missing"} == stored
    assert {asset for asset, status in shown if status != "current"} <= {*JUDGED_ANEW, "contrasts", "gate", "report"}


def test_a_seed_that_was_added_stays_in_the_study(auto_seeds):
    seeds = auto_seeds.sql("SELECT scheme, list(seed ORDER BY seed) FROM systems WHERE kind = 'adapter' GROUP BY 1")
    assert dict(seeds) == {"balanced": [2, 42], "best": [2, 15, 42]}


def test_a_stored_frozen_system_keeps_its_scores(auto_seeds):
    scored = auto_seeds.sql("SELECT metric FROM scores WHERE kind = 'frozen' AND status = 'current'")
    assert set(scored) >= {("rougeLsum",), ("completeness",)}


def test_stored_model_written_minutes_stay_usable(auto_seeds):
    assert auto_seeds.sql("SELECT count(*) FROM written_minutes WHERE problem IS NULL") == [(5,)]


def test_a_stored_search_stays_confirmed(auto_seeds):
    assert auto_seeds.sql("SELECT fell_back FROM searches") == [(False,)]


def test_stored_fact_outcomes_can_be_read(auto_seeds):
    stored = set(auto_seeds.sql("SELECT kind, outcome FROM fact_outcomes WHERE system = 'external_vendor'"))
    assert stored >= set(product(("decision", "action", "figure"), ("recorded", "contradicted", "left out")))


def test_a_stored_folder_with_automatic_seeds_opens_without_its_study_file(auto_seeds):
    ranked = {candidate.name for candidate in mm.open_study(auto_seeds.home / "stored").advise().ranking}
    assert ranked == {"external_vendor", "frozen_live", "tiny_balanced_4K_pruned", "tiny_best_4K_pruned"}


def as_the_first_release_stored_it(study, change, system=ZERO_SHOT):
    """Rewrite the zero-shot minutes, with a manifest that lists no files."""
    [file] = study.home.glob(f"*/partitions/predictions/{system}/*/predictions.parquet")
    change(pl.read_parquet(file, glob=False)).write_parquet(file)
    manifest = json.loads(file.with_name("manifest.json").read_text())
    file.with_name("manifest.json").write_text(json.dumps(manifest | {"files": {}, "release": Release.FIRST}))


def test_minutes_with_thinking_text_are_outdated_and_written_again(built):
    as_the_first_release_stored_it(built, lambda rows: rows)
    assert built.to_do() == {}
    as_the_first_release_stored_it(built, lambda rows: rows.with_columns(text="thought\n" + pl.col("text")))
    assert "left the model's thinking" in built.to_do()[f"predictions/{ZERO_SHOT}"][1]
    assert built.build() == [f"predictions/{ZERO_SHOT}"]
    assert (built.to_do(), built.sql("FROM predictions WHERE text LIKE 'thought%'")) == ({}, [])


def test_minutes_that_a_longrope_model_may_have_written_in_batches_are_outdated(study, tmp_path):
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 8, "long_factor": [2.0] * 8}
    lengths = {"max_position_embeddings": 2048, "original_max_position_embeddings": 64}
    config = Phi3Config(**SMALL, **lengths, vocab_size=768, pad_token_id=0, eos_token_id=1, rope_parameters=rope)
    study.append(f'[models.phi]\nid = "{save_model(tmp_path / "phi", config)}"')
    study.edit('models = ["tiny"]\nschemes = ["zero-shot", "balanced"]', 'models = ["phi"]\nschemes = ["zero-shot"]')
    study.build(until="predictions")
    assert "predictions/phi_zero-shot" not in study.to_do()
    as_the_first_release_stored_it(study, lambda rows: rows, "phi_zero-shot")
    assert "LongRoPE" in study.to_do()["predictions/phi_zero-shot"][1]


def test_an_upgrade_outdates_the_scores_and_prunings_of_other_languages_and_no_others(study, monkeypatch):
    write_rows(study.folder / "kaigi.jsonl", japanese_rows())
    study.append('[corpora.kaigi]\npath = "kaigi.jsonl"')
    study.edit('"zero-shot", "balanced"]', '"zero-shot"]')
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Reading, "with_languages", lambda reading, _stated: reading)
        study.build()
    for file in study.home.glob("*/partitions/*/*/*/manifest.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"release": Release.FILE_DIGESTS}))
    assert "took all its meetings for English" in study.to_do()["corpora/kaigi"][1]
    assert study.build() == ["corpora/kaigi", "pruned_transcripts/kaigi", f"metric_scores/{ZERO_SHOT}"]
    assert study.sql("FROM meeting_scores WHERE caveat IS NOT NULL") == []


def test_stored_outcomes_are_outdated_and_redone_from_a_chat_judges_stored_verdicts(tmp_path, monkeypatch):
    study, engine = stored_study("format_1_auto_seeds", tmp_path), ScriptedEngine(literal_judge)
    monkeypatch.setattr(engines, "open_engine", lambda *_: engine)
    assert study.to_do()["fact_scores/external_vendor"][0] == "outdated"
    built = study.build(only=["external_vendor"], until="fact_scores")
    assert {name.partition("/")[0] for name in built} == {"fact_kinds", "fact_scores"}
    assert not any("Do the minutes above contain" in prompt for prompt in engine.prompts)
    assert study.sql("SELECT count(score) > 0 FROM scores WHERE metric = 'figures' AND status = 'current'") == [(True,)]
