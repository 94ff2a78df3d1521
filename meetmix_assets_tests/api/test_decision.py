"""One study with a baseline, two more recipes and a searched scheme."""

import json
import shutil

import dagster as dg
import polars as pl
import pytest

import meetmix_assets as mm
from meetmix_assets.api.plan import forecast
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.engine.plan import Planner
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.studies import BALANCED, SmallStudy, read_rows, write_rows

SEARCH = '[schemes.best]\nkind = "search"\npilots = 5\npilot_budget = "1600"\nweights = { design = 9, standup = 1 }'
SEARCHED_GRID = '[[grid]]\nmodels = ["tiny"]\nschemes = ["best"]\nbudgets = ["2K"]'
RECIPES = """
[models.slow]
like = "tiny"
training = { learning_rate = 0.001 }
[models.terse]
like = "slow"
prompt = "terse.txt"
[[grid]]
models = ["slow", "terse"]
schemes = ["balanced"]
budgets = ["2K"]
"""
TERSE = "Minutes of this:\n{transcript}"
SEARCHED = "tiny_best_2K_pruned_s42"


@pytest.fixture(scope="module")
def decided_once(tmp_path_factory, _built_once):
    study = SmallStudy(shutil.copytree(_built_once.folder, tmp_path_factory.mktemp("decided") / "s", symlinks=True))
    study.add_external(lambda row: row["source"][:200], name="vendor")
    study.edit('name = "small"', 'name = "small"\nbaseline = "external_vendor"')
    (study.folder / "terse.txt").write_text(TERSE)
    study.append(f"{SEARCH}\n{SEARCHED_GRID}\n{RECIPES}")
    assert not any(BALANCED in partition for partition in study.to_do())
    plan, run = study.cli("plan"), study.cli("run")
    assert run.returncode == 0, run.stderr
    return study, plan.stdout, run.stdout


@pytest.fixture
def decided(tmp_path, decided_once):
    return SmallStudy(shutil.copytree(decided_once[0].folder, tmp_path / "copy", symlinks=True))


@pytest.mark.services
def test_the_run_gives_every_contrast_and_answers_about_the_baseline(decided_once):
    study, plan, printed = decided_once
    pairs = set(study.sql("SELECT DISTINCT question, arm_a, arm_b FROM contrasts WHERE status = 'current'"))
    slow, terse = (BALANCED.replace("tiny", model) for model in ("slow", "terse"))
    assert pairs >= {("schemes", SEARCHED, BALANCED), *(("baseline", s, "external_vendor") for s in (SEARCHED, slow))}
    assert {pair[1:] for pair in pairs if pair[0] == "models"} == {(slow, BALANCED), (terse, BALANCED), (terse, slow)}
    answer = " ".join(printed.split("\n\n")[0].split())
    assert "On macro ROUGE-Lsum, against the baseline external_vendor: " in answer
    for words in ("The search best_2K_pruned", "5 pilots", "The recipe terse against slow"):
        assert words in answer
    work = next(line.split() for line in plan.partition("Work left")[2].splitlines() if line.startswith("pilots"))
    assert work[:3] == ["pilots", "tiny", "5"]
    assert "balanced, until the search chooses" in plan
    assert "The smallest gap between two recipes" in plan


@pytest.mark.services
def test_dagster_has_the_searchs_lineage_and_materializations(decided_once):
    workspace = decided_once[0].workspace
    graph = decided_once[0].definitions().resolve_asset_graph()

    def parents(asset, key, parent):
        found = graph.get_parent_partition_keys_for_child(key, dg.AssetKey(parent), dg.AssetKey(asset))
        return sorted(found.partitions_subset.get_partition_keys())

    pilots = [f"best_1600_pruned_p{n}" for n in range(1, 6)]
    assert parents("mixtures", "best_2K_pruned_s42", "searched_shares") == ["best_2K_pruned"]
    assert parents("mixtures", "balanced_2K_pruned_s42", "searched_shares") == []
    assert parents("searched_shares", "best_2K_pruned", "mixture_laws") == ["best_1600_pruned"]
    assert parents("mixture_laws", "best_1600_pruned", "pilots") == pilots
    with open_instance(workspace.folder) as instance:
        assert instance.get_materialized_partitions(dg.AssetKey("pilots")) == set(pilots)
        assert instance.get_latest_materialization_event(dg.AssetKey("contrasts"))


@pytest.mark.services
def test_the_mixture_has_the_searched_shares_and_the_report_agrees_with_sql(decided_once):
    small = decided_once[0]
    study = mm.open_study(small.file, home=small.home)
    quotas = "SELECT domain, quota_tokens FROM {} ORDER BY domain"
    chosen = study.sql(quotas.format("searched_shares"))
    assert chosen.equals(study.sql(quotas.format("mixture_domains WHERE mixture = 'best_2K_pruned_s42'")))
    assert study.sql("search_shares")["weight"].to_list() == [0.9, 0.1]
    assert study.sql("search_trade_off").columns[-2:] == ["design", "standup"]

    confirmed = study.sql("search_confirmation").drop("search")
    in_report = pl.read_csv(study.folder / "report/tables/confirmation_best_2K_pruned.csv", schema=confirmed.schema)
    assert [pytest.approx(row) for row in confirmed.rows()] == in_report.rows()
    losses = dict(small.sql(f"SELECT domain, dev_loss FROM domain_losses WHERE selected AND system = '{SEARCHED}'"))
    measured = confirmed.filter(scheme="best", domain="(weighted)")["measured_loss"].item()
    assert measured == pytest.approx(0.9 * losses["design"] + 0.1 * losses["standup"])
    assert (study.folder / "report/figures/trade_off_best_2K_pruned.svg").exists()
    assert not list((study.folder / "partitions/pilots").rglob("*.safetensors"))

    alone = mm.open_study(study.folder)
    assert alone.sql("search_shares").equals(study.sql("search_shares"))


@pytest.mark.services
def test_a_recipe_trains_writes_and_exports_with_its_own_settings(decided):
    terse, planner = BALANCED.replace("tiny", "terse"), Planner(decided.workspace)
    trained = planner.output(Partition("adapters", terse)).manifest.fingerprint
    assert (trained["training.learning_rate"], trained["training.r"]) == (0.001, 4)
    tokens = dict(decided.sql("SELECT system, tokens FROM training_runs"))
    assert tokens[terse] < tokens[BALANCED] == tokens[BALANCED.replace("tiny", "slow")]
    assert planner.job(Partition("predictions", BALANCED)).prompt("summary") == load_prompt("summary")
    folder = mm.open_study(decided.file, home=decided.home).export(terse, decided.folder / "exported")
    assert (folder / "prompt.txt").read_text() == TERSE
    record = json.loads((decided.workspace.folder.root / "report/record.json").read_text())
    assert record["prompts"]["summary for terse"] == TERSE

    (decided.folder / "terse.txt").write_text(f"{TERSE}\nBe brief.")
    assert set(decided.to_do()) == {f"{asset}/{terse}" for asset in ("adapters", "predictions", "metric_scores")}


@pytest.mark.services
def test_the_search_reads_no_test_meeting_and_keeps_its_pilots(decided, monkeypatch):
    decided.edit_meeting("design", "test", source="A: Something else.", summary="Other minutes.")
    assert not [p for p in decided.to_do() if p.startswith(("pilot", "mixture", "search", "adapters"))]

    decided.edit("pilots = 5", "pilots = 6")
    built = decided.build(rebuild=True, until="searched_shares")
    assert [p for p in built if p.startswith("pilots")] == ["pilots/best_1600_pruned_p6"]
    assert "searched_shares/best_2K_pruned" in built

    monkeypatch.setattr("meetmix_assets.training.qlora.train_adapter", None)
    decided.append(SEARCH.replace("best", "even").partition("weights")[0] + SEARCHED_GRID.replace("best", "even"))
    assert "pilots/even_1600_pruned_p5" in decided.build(until="mixture_laws")

    decided.edit("learning_rate = 0.01", "learning_rate = 0.02")
    with pytest.raises(mm.MeetMixError, match=r"pilots/best_1600_pruned_p1 is outdated.*--rebuild"):
        decided.build(until="pilots")
    assert decided.sql("SELECT status FROM partitions WHERE asset = 'searched_shares' AND partition LIKE 'best%'") == [
        ("outdated",)
    ]


@pytest.mark.services
def test_a_search_that_can_tell_trains_on_its_shares_and_is_set_beside_the_recipes(decided, monkeypatch):
    monkeypatch.setattr("meetmix_assets.mixing.law.MixtureLaw.p_value", lambda *_: 0.01)
    monkeypatch.setattr("meetmix_assets.assets.search.searched_shares.is_confirmed", lambda *_: True)
    decided.edit("design = 9, standup = 1 }", "design = 5, standup = 1 }")
    decided.build(rebuild=True, until="report")
    chosen = decided.sql("SELECT domain, quota_tokens, share FROM searched_shares ORDER BY 1")
    drawn = decided.sql(
        "SELECT domain, quota_tokens FROM mixture_domains WHERE mixture = 'best_2K_pruned_s42' ORDER BY 1"
    )
    assert drawn == [row[:2] for row in chosen]
    weights = {
        Planner(decided.workspace).output(partition).manifest.digests["weights"]
        for partition in (Partition("adapters", SEARCHED), Partition("confirmations", "best_2K_pruned_corrected_s42"))
    }
    assert len(weights) == 1
    assert decided.open().sql("search_trials")["trial"].to_list() == ["proposed"] * 3 + ["corrected"] * 3
    assert decided.sql("SELECT bool_and(passed) FROM checks WHERE name = 'budget_allotted'") == [(True,)]
    answer = Planner(decided.workspace).output(Partition("report", "study")).manifest.metadata["conclusion"]
    assert f"chose design {chosen[0][2]:.0%}" in answer
    assert "The searched mixture 'best' against the balanced one" in answer
    assert "the recipe makes a difference of" in answer


@pytest.mark.services
def test_advice_says_what_would_settle_an_open_verdict(decided_once):
    small = decided_once[0]
    advice = mm.open_study(small.file, home=small.home).advise()
    found = advice.to_settle
    assert (found.rival, found.gap) == (advice.ranking[1].name, advice.leader.score - advice.ranking[1].score)
    [remedy] = found.remedies  # With four test meetings, no number of seeds is enough.
    assert (found.detectable_gap, remedy.more_seeds, remedy.more_meetings > 0, remedy.hours > 0) == (
        None,
        0,
        True,
        True,
    )
    assert f"{remedy.more_meetings} more test meetings" in small.cli("advise").stdout


def test_plan_forecasts_the_detectable_gap_from_stated_assumptions_before_any_run(study):
    rows = read_rows(study.folder / "design.jsonl")
    more = [rows[0] | {"id": f"more-{n}", "split": "test"} for n in range(38)]
    write_rows(study.folder / "design.jsonl", rows + more)
    study.edit('"balanced"]', '"balanced", "natural"]')
    study.edit("seeds = [42]", "seeds = [1, 2, 3, 4, 5]")
    [found] = forecast(study.workspace, []).detectable
    assert (found.seeds, found.gaps["standup"]) == (5, None)
    with_many_seeds_and_meetings = 2.8 * (2 * 0.038**2 / 5 + 0.15**2 / 40) ** 0.5
    assert 1 < found.gaps["design"] / with_many_seeds_and_meetings < 1.35
    assert "assumes a standard deviation of 0.038 between seeds" in found.basis


@pytest.mark.services
def test_a_search_that_cannot_tell_says_so_and_reuses_the_balanced_adapter(decided, monkeypatch):
    monkeypatch.setattr("meetmix_assets.mixing.law.MixtureLaw.p_value", lambda *_: 0.4)
    decided.edit("design = 9", "design = 1")
    decided.build(rebuild=True, until="calibrations", only=["*_obvious_s2"])
    monkeypatch.setattr("meetmix_assets.training.qlora.train_adapter", None)
    decided.build(rebuild=True, until="adapters")
    [(message,)] = decided.sql("SELECT message FROM checks WHERE name = 'pilots_tell_mixtures_apart' AND NOT passed")
    assert "stay equal to the scheme's weights. Raise pilots" in message
    planner = Planner(decided.workspace)
    searched, balanced = (planner.output(Partition("adapters", key)).manifest.digests for key in (SEARCHED, BALANCED))
    assert searched == balanced


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pilots = 5", "pilots = 4", "needs at least 5 pilot runs for 2 domains, not 4"),
        ('path = "standup.jsonl"', 'path = "standup.jsonl"\ntest_only = true', "two or more training domains"),
        ("pilots = 5", 'model = "tinny"', "schemes.best.model: unknown model 'tinny'. Did you mean 'tiny'"),
        ("pilots = 5", 'model = "gpt-4o"', "behind an API, so pilots cannot"),
        ("pilots = 5", "alpha = 1", "not alpha"),
        ('["tiny"]\nschemes = ["best"]', '["tiny", "slow"]\nschemes = ["best"]', "say which model the pilots train"),
        (", standup = 1", "", "give one for standup too; 0 means that its loss does not matter"),
        ('like = "tiny"', 'like = "terse"', "cycle: slow -> terse -> slow"),
        ('like = "tiny"', 'like = "Tiny"', "models.slow.like: unknown model 'Tiny'. Did you mean 'tiny'"),
        ('like = "tiny"', 'like = "tiny"\nid = "other/model"', "`like` means the same weights"),
        ('like = "tiny"', 'like = "gpt-4o"', "is never trained"),
        ("{ learning_rate", "{ lr", "models.slow.training.lr: unknown key. Did you mean 'learning_rate'"),
        ('like = "tiny"', 'like = "tiny"\nlora_alpha = 2', r"Write it as training = \{ lora_alpha"),
    ],
)
def test_a_mistake_in_a_search_or_recipe_is_named_when_the_study_opens(study, old, new, message):
    study.append(f"{SEARCH}\n{SEARCHED_GRID}\n{RECIPES}")
    study.edit(old, new)
    with pytest.raises(mm.MeetMixError, match=message):
        mm.open_study(study.file)


@pytest.mark.services
def test_a_search_that_must_fail_stops_before_any_training(built):
    built.append(f"{SEARCH}\n{SEARCHED_GRID}")
    for old, new, message in [
        ('"1600"', '"50"', "has no room for a meeting. Raise schemes.best.pilot_budget"),
        ('["best"]\nbudgets = ["2K"]', '["best"]\nbudgets = ["900K"]', "Raise the scheme's max_repeats to"),
    ]:
        built.edit(old, new)
        with pytest.raises(mm.MeetMixError, match=message):
            built.build()
        assert "under a tenth of its budget" in built.cli("plan", "--brief").stderr
        built.edit(new, old)
    rows = read_rows(built.folder / "standup.jsonl")
    write_rows(built.folder / "standup.jsonl", [row for row in rows if row["split"] != "dev"])
    with pytest.raises(mm.MeetMixError, match="standup has no dev meetings"):
        built.build()
    assert not (built.workspace.folder.root / "partitions/pilots").exists()


def test_pilots_default_to_enough_steps_and_run_after_the_fixed_mixtures(study):
    study.append('[schemes.best]\nkind = "search"\n' + SEARCHED_GRID.replace('["2K"]', '["2K", "8K"]'))
    order = list(map(str, study.partitions()))
    pilots = [name for name in order if name.startswith("pilots/")]
    assert (len(pilots), pilots[0], pilots[-1]) == (24, "pilots/best_1K_pruned_p1", "pilots/best_4K_pruned_p12")
    assert order.index("mixtures/balanced_2K_pruned_s42") < order.index(pilots[0])


def test_the_plan_gives_the_smallest_gap_at_the_cap_on_automatic_seeds_too(study):
    study.edit("seeds = [42]", 'seeds = "auto"')
    study.append("[stopping]\nmax_seeds = 5")
    assert [found.seeds for found in forecast(study.workspace, []).detectable] == [2, 5]
