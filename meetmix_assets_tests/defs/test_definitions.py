import subprocess
import sys
from itertools import islice

import dagster as dg
import pytest

from meetmix_assets import RunFailedError, dagster_definitions
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.core.exhaustion import chain_of
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.store.outputs import Draft
from meetmix_assets_tests.studies import BALANCED, failure_of

SEARCH = ("pilot_mixtures", "pilots", "mixture_laws", "calibrations", "confirmations", "searched_shares")


def graph_of(study):
    definitions = dagster_definitions(study, key_prefix="")
    dg.Definitions.validate_loadable(definitions)
    return definitions.resolve_asset_graph()


def test_the_papers_graph():
    nodes = list(graph_of("paper").asset_nodes)
    assert {
        node.key.to_user_string(): (
            node.partitions_def and len(node.partitions_def.get_partition_keys()),
            sorted(parent.to_user_string() for parent in node.parent_keys),
        )
        for node in nodes
    } == {
        "corpora": (5, []),
        "audit": (None, ["corpora"]),
        "pruner_probes": (None, ["corpora"]),
        "judge_probes": (None, ["corpora"]),
        "pruned_transcripts": (5, ["corpora"]),
        "mixtures": (38, ["corpora", "pruned_transcripts"]),
        "adapters": (44, ["corpora", "mixtures", "pruned_transcripts"]),
        "predictions": (50, ["adapters", "corpora"]),
        "metric_scores": (50, ["corpora", "predictions"]),
        "reference_facts": (5, ["corpora", "judge_probes"]),
        "judge_scores": (4, ["corpora", "judge_probes", "predictions", "reference_facts"]),
        "fact_kinds": (5, ["corpora", "judge_probes", "reference_facts"]),
        "fact_scores": (4, ["corpora", "fact_kinds", "judge_scores", "predictions", "reference_facts"]),
        "contrasts": (None, ["fact_scores", "judge_probes", "judge_scores", "metric_scores"]),
        "report": (
            None,
            sorted(
                STEPS.keys()
                - {"report", "single_verdicts", "agreement", "likelihood_scores", "custom_scores", *SEARCH}
                - {"written_minutes", "gate", "rubric_scores"}
            ),
        ),
    }
    assert all(node.description and node.kinds and node.group_name != "default" for node in nodes)


def test_partitions_map_to_just_their_own_inputs():
    graph = graph_of("paper")

    def parents(asset, key, parent):
        found = graph.get_parent_partition_keys_for_child(key, dg.AssetKey(parent), dg.AssetKey(asset))
        return list(found.partitions_subset.get_partition_keys())

    assert parents("adapters", "llama-3.2-3b_natural_8M_pruned_s42", "mixtures") == ["natural_8M_pruned_s42"]
    assert parents("mixtures", "example_unpruned_s1", "pruned_transcripts") == []
    assert parents("predictions", "qwen3-8b_zero-shot", "adapters") == []
    assert len(parents("predictions", "qwen3-8b_zero-shot", "corpora")) == 5


def test_a_study_with_no_grid_loads(tmp_path):
    (tmp_path / "bare.toml").write_text("[corpora.ami]")
    assert graph_of(tmp_path / "bare.toml").get_all_asset_keys() == {dg.AssetKey("corpora"), dg.AssetKey("audit")}


def test_loading_the_definitions_imports_no_torch_and_writes_nothing(tmp_path):
    program = "import sys, meetmix_assets.definitions; print({'torch', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
    assert not (tmp_path / "home").exists()


def test_a_reused_output_is_still_recorded_with_its_metadata_and_checks(built):
    assert built.materialize("adapters", BALANCED).success
    with open_instance(built.workspace.folder) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey("adapters"))
        checks = instance.all_logs(event.run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        assert not instance.telemetry_enabled
    metadata = event.asset_materialization.metadata
    assert event.asset_materialization.partition == BALANCED
    assert (metadata["seed"].value, metadata["budget_tokens"].value, len(metadata["losses"].records)) == (42, 2000, 2)
    evaluations = [check.dagster_event.event_specific_data for check in checks]
    assert {(e.check_name, e.partition, e.passed) for e in evaluations} == {
        ("up_to_date", BALANCED, True),
        ("dev_loss_fell", BALANCED, True),
        ("examples_fit_window", BALANCED, True),
    }


def test_a_partition_whose_upstream_was_never_built_fails_its_run_with_the_reason(study):
    assert "corpora/design is missing" in failure_of(study.materialize("adapters", BALANCED))
    assert study.run_statuses() == [dg.DagsterRunStatus.FAILURE]


def test_a_chain_of_errors_that_dagster_has_made_a_loop_ends():
    first, second = KeyError("a"), ValueError("b")
    first.__context__, second.__cause__ = second, first
    assert list(islice(chain_of(first), 5)) == [first, second]


def test_a_command_is_one_run_with_every_partition_and_its_checks(built):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    result = built.open().run(skip_checks=True)
    with open_instance(built.workspace.folder) as instance:
        [run] = instance.get_runs()
        events = [entry.dagster_event for entry in instance.all_logs(run.run_id) if entry.dagster_event]
    made = [event.materialization for event in events if event.is_step_materialization]
    checks = [event.event_specific_data for event in events if event.event_type_value == "ASSET_CHECK_EVALUATION"]
    assert run.is_success
    assert [f"{event.asset_key.path[0]}/{event.partition or 'study'}" for event in made] == result.built
    assert ("dev_loss_fell", BALANCED.replace("s42", "s7")) in {(c.check_name, c.partition) for c in checks}


def test_a_command_with_nothing_to_build_makes_no_run(built):
    built.open().run(until="metric_scores", skip_checks=True)
    assert built.run_statuses() == []


def test_an_unexpected_error_in_a_step_fails_the_run_and_that_partition_alone(study, monkeypatch):
    write = Draft.write

    def fail_for_one(draft, *rest):
        return 1 / 0 if "design" in draft.scratch.parts else write(draft, *rest)

    monkeypatch.setattr(Draft, "write", fail_for_one)
    with pytest.raises(RunFailedError, match="ZeroDivisionError"):
        study.open().run(until="corpora", skip_checks=True)
    keys = ["design", "standup"]
    with open_instance(study.workspace.folder) as instance:
        found = instance.get_status_by_partition(dg.AssetKey("corpora"), keys, dg.StaticPartitionsDefinition(keys))
    assert [found[key].value for key in keys] == ["FAILED", "MATERIALIZED"]
    assert "Traceback" in study.run_logs()


def test_the_settings_that_an_earlier_ui_wrote_still_start_a_run_launcher(built):
    settings = built.workspace.folder.dagster / "dagster.yaml"
    launcher = "run_launcher: {module: meetmix_assets.defs.terminating, class: RunLauncher}"
    settings.write_text(f"{settings.read_text()}\n{launcher}")
    with open_instance(built.workspace.folder) as instance:
        assert type(instance.run_launcher) is dg.DefaultRunLauncher
    assert "run_launcher" not in settings.read_text()
