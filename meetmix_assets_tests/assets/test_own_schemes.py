"""Schemes that are the user's own functions, that keep their order, or that train on some domains only."""

import re
from dataclasses import replace

import polars as pl
import pytest

import meetmix_assets as mm
from meetmix_assets.api.plan import forecast
from meetmix_assets.assets.training.mixtures import _budget_used
from meetmix_assets.assets.training.trained_on import mixture_behind
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.engine import scheduling
from meetmix_assets.engine.listener import Listener
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.processes import Key, Processes, Value
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.engine.time_left import TimeLeft
from meetmix_assets.mixing.schemes import TrainingMeeting, draw_mixture
from meetmix_assets.store.outputs import Partition
from meetmix_assets.training import qlora
from meetmix_assets_tests.studies import BALANCED, read_rows, write_rows

MIXTURE, ADAPTER = "mine_2K_pruned_s42", "tiny_mine_2K_pruned_s42"
AS_BALANCED = "return sorted(mm.draw_balanced(pool, budget, seed))"


def write_function(study, *lines):
    start = "import polars as pl\nimport meetmix_assets as mm\ndef select(pool, budget, seed):"
    (study.folder / "mine.py").write_text("\n    ".join([start, *lines]))


def write_documented(study, name):
    """Write the block of docs/schemes.md that starts with the name as mine.py."""
    code = re.search(rf"```python\n# {name}\n(.*?)```", (BUNDLED / "docs/schemes.md").read_text(), re.S)[1]
    (study.folder / "mine.py").write_text(code)


def add_scheme(study, stated='function = "mine.py:select"', budget="2K"):
    study.append(f'[schemes.mine]\n{stated}\n[[grid]]\nmodels = ["tiny"]\nschemes = ["mine"]\nbudgets = ["{budget}"]')


def add_columns(study, columns_of):
    for domain in ("design", "standup"):
        rows = read_rows(file := study.folder / f"{domain}.jsonl")
        write_rows(file, [row | columns_of(number) for number, row in enumerate(rows)])


def current(study, asset, key):
    return Planner(study.workspace).output(Partition(asset, key))


def drawn(study, key=MIXTURE):
    return current(study, "mixtures", key).read("mixture_items", "domain", "meeting_id").rows()


def test_a_function_that_reproduces_balanced_trains_nothing_even_after_an_edit(built, monkeypatch):
    monkeypatch.delattr(qlora, "train_adapter")
    write_documented(built, "same.py")
    add_scheme(built)
    plan = forecast(built.workspace, built.partitions()).mixture_rows
    assert {row[0]: row[-1] for row in plan}[MIXTURE] == "balanced, until the function chooses"
    built.build(until="adapters")
    assert drawn(built) == drawn(built, "balanced_2K_pruned_s42")
    assert len({current(built, "adapters", key).manifest.digests["weights"] for key in (ADAPTER, BALANCED)}) == 1

    write_function(built, f"{AS_BALANCED}[::-1]")
    assert built.to_do()[f"mixtures/{MIXTURE}"] == ("outdated", "schemes.mine.function changed")
    assert built.build(until="adapters") == [f"mixtures/{MIXTURE}"]

    (built.folder / "mine.py").unlink()
    assert Planner(replace(built.workspace, fetched=None)).current(Partition("adapters", ADAPTER)), "in a worker"


def test_adapters_that_turn_out_the_same_do_not_train_side_by_side(study, monkeypatch):
    write_function(study, AS_BALANCED)
    add_scheme(study)
    study.build(until="mixtures")
    started = []

    class Recording(Processes[Key, Value]):
        """It starts nothing, and every partition ends when it is first waited for."""

        keys = ()

        def start(self, key, _build):
            self.keys += (key,)
            started.append([partition.key for partition in self.keys])

        def finished(self, timeout):
            ended, self.keys = self.keys, ()
            return [(key, scheduling.Attempt("built")) for key in ended]

    monkeypatch.setattr(scheduling, "Processes", Recording)
    scheduling.Scheduler(Listener(), TimeLeft(all_partitions, adds_seeds=False), jobs=2).build(
        study.workspace, study.partitions(until="adapters")
    )
    assert started == [[BALANCED], [ADAPTER]]


def test_the_pool_is_the_training_meetings_as_trained_on_with_the_users_columns(built):
    add_columns(built, lambda number: {"Quality Score": str(7 + number), "tokens": "mine"})
    built.edit("window = 400", "window = 300")
    write_function(built, "pool.with_columns(budget=budget).write_parquet('seen.parquet')", "return pool")
    add_scheme(built, budget="all")
    built.build(until="mixtures", only=["mine*"])
    pool = pl.read_parquet(built.folder / "seen.parquet", glob=False)
    assert pool["domain", "meeting_id"].rows() == built.sql(
        "SELECT domain, meeting_id FROM meetings WHERE split = 'train' ORDER BY ALL"
    )
    assert (pool["quality_score"].max(), set(pool["own_tokens"])) == (11, {"mine"})
    assert pool["budget"][0] == pool["tokens"].sum()
    assert pool["truncated"].any()

    exported = built.open().export("mine_all_pruned_s42", built.folder / "chats") / "train.jsonl"
    chats = {row["messages"][1]["content"]: row["messages"][0]["content"] for row in read_rows(exported)}
    prompt = Planner(built.workspace).job(Partition("mixtures", "mine_all_pruned_s42")).prompt("summary")
    assert chats == {s: prompt.chat(transcript=t)[0]["content"] for t, s in pool["transcript", "summary"].rows()}


def test_an_edit_to_a_column_or_to_a_file_that_the_function_reads_draws_again(built):
    add_columns(built, lambda number: {"quality": number})
    (cutoff := built.folder / "cutoff.csv").write_text("most\n0")
    write_function(built, "return pool.filter(pl.col('quality') <= pl.read_csv('cutoff.csv').item())")
    add_scheme(built)
    built.build(until="adapters")
    adapter, first = current(built, "adapters", ADAPTER), drawn(built)
    assert not current(built, "mixtures", MIXTURE).manifest.findings["budget_allotted"].passed

    cutoff.write_text("most\n1")
    assert built.to_do()[f"mixtures/{MIXTURE}"] == ("outdated", "cutoff.csv, which the function reads, changed")
    built.build(until="mixtures")
    assert (len(first), len(drawn(built))) == (2, 4)
    assert built.to_do()[f"adapters/{ADAPTER}"][0] == "outdated"
    assert len(mixture_behind(built.workspace.outputs, adapter).read("mixture_items")) == 2
    cutoff.write_text("most\n0")
    assert current(built, "adapters", ADAPTER) == adapter

    add_columns(built, lambda number: {"quality": abs(number - 1)})
    assert built.to_do()[f"mixtures/{MIXTURE}"][0] == "outdated"
    assert f"adapters/{BALANCED}" not in built.to_do()


def test_a_function_that_cannot_repeat_its_choice_gets_a_warning(built, monkeypatch):
    write_function(built, "print(file=open('calls', 'a'), flush=True)", "return pool[: len(open('calls').read())]")
    add_scheme(built)
    monkeypatch.setattr("meetmix_assets.core.progress.log.warning", (warnings := []).append)
    monkeypatch.setattr("meetmix_assets.assets.training.function_schemes._QUICK_SECONDS", 1e9)
    built.build(until="mixtures")
    assert any("two different answers for one seed" in warning for warning in warnings)


def test_without_shuffling_every_epoch_has_the_functions_order_even_after_a_crash(built, monkeypatch):
    write_function(built, "return pool.sort('tokens', 'meeting_id').head(4)")
    add_scheme(built, 'function = "mine.py:select"\nshuffle = false')
    steps, accumulate = [], qlora.accumulate_gradients

    def crashing_once(model, step, recipe):
        steps.append([example.tokens for example in step])
        if len(steps) == 4:
            raise mm.MeetMixError("crashed")
        return accumulate(model, step, recipe)

    monkeypatch.setattr(qlora, "accumulate_gradients", crashing_once)
    monkeypatch.setattr(qlora, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(mm.MeetMixError, match="crashed"):
        built.build(until="adapters")
    built.build(until="adapters")
    lengths = current(built, "mixtures", MIXTURE).read("mixture_items")["tokens"].to_list()
    assert lengths == sorted(lengths)
    assert steps == [lengths[:2], lengths[2:], lengths[:2], lengths[2:], lengths[2:]]
    assert current(built, "adapters", ADAPTER).manifest.fingerprint["shuffle"] is False


def test_the_documented_curriculum_has_balanceds_meetings_from_short_to_long(built):
    write_documented(built, "curriculum.py")
    add_scheme(built, 'function = "mine.py:short_first"\nshuffle = false')
    built.build(until="mixtures")
    assert sorted(drawn(built)) == sorted(drawn(built, "balanced_2K_pruned_s42"))
    assert current(built, "mixtures", MIXTURE).read("mixture_items")["tokens"].is_sorted()


def test_a_scheme_trains_and_selects_on_its_domains_and_is_tested_on_all(built):
    add_scheme(built, 'kind = "temperature"\nalpha = 0\ndomains = ["Design"]')
    built.build(until="report")
    page = built.workspace.folder.root / "report/report.html"
    assert {domain for domain, _ in drawn(built)} == {"design"}
    losses = current(built, "adapters", ADAPTER).read("domain_losses").filter("selected")
    assert losses["domain", "dev_loss"].rows() == [
        ("design", current(built, "adapters", ADAPTER).manifest.metadata["dev loss"])
    ]
    assert built.open().sql("domain_worth")["left_out", "tested_on"].rows() == [
        ("standup", place) for place in ("design", "standup", "macro", "micro")
    ]
    assert "What standup adds" in page.read_text().replace("<wbr>", "")


def test_a_new_corpus_outdates_no_training_of_a_scheme_that_names_its_domains(built, monkeypatch):
    monkeypatch.delattr(qlora, "train_adapter")
    add_scheme(built, 'kind = "temperature"\nalpha = 0\ndomains = ["standup", "design"]')
    built.append('[schemes.best]\nkind = "search"\ndomains = ["design", "standup"]')
    built.edit('schemes = ["mine"]', 'schemes = ["mine", "best"]')
    built.build(until="adapters", only=[ADAPTER])
    built.build(until="pilot_mixtures")

    def trainings():
        chosen = (p for p in built.partitions() if p.asset in ("adapters", "pilots", "calibrations"))
        return {p.key: Planner(built.workspace).fingerprint(p) for p in chosen if p.key != BALANCED}

    before = trainings()
    write_rows(built.folder / "new.jsonl", read_rows(built.folder / "design.jsonl"))
    built.append('[corpora.new]\npath = "new.jsonl"')
    assert trainings() == before
    assert {f"adapters/{key}" for key in (BALANCED, ADAPTER)} & built.to_do().keys() == {f"adapters/{BALANCED}"}


def test_balanceds_adapters_can_be_kept_after_a_corpus_is_added(built, monkeypatch):
    monkeypatch.delattr(qlora, "train_adapter")
    weights = current(built, "adapters", BALANCED).manifest.digests["weights"]
    write_rows(built.folder / "new.jsonl", read_rows(built.folder / "design.jsonl"))
    built.append('[corpora.new]\npath = "new.jsonl"')
    add_scheme(built, 'kind = "temperature"\nalpha = 0\ndomains = ["standup", "design"]')
    built.build(until="adapters", only=[ADAPTER])
    assert current(built, "adapters", ADAPTER).manifest.digests["weights"] == weights


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ('domains = ["design"]', "it needs a function, .* or a kind"),
        ('function = "mine.py:select"\nalpha = 1', "a function takes the keys function, files, time_limit, not alpha"),
        ('function = "mine.py:select"\nkind = "capped"', "takes the key max_repeats, and no other"),
        ('function = "mine.py:select"\ndomains = "desing"', "no corpus is named 'desing'. Did you mean 'design'"),
        ('function = "mine.py:select"\ndomains = []', "domains is empty"),
        ('kind = "weights"\nweights = {design = 0, standup = 1}\ndomains = ["design"]', "a weight above zero"),
        ('kind = "search"\ndomains = ["design"]', "two or more training domains"),
        ('function = "mine.py:selekt"', "has no function 'selekt'. Did you mean 'select'"),
    ],
)
def test_a_mistake_in_the_section_stops_the_run_before_it_starts(study, stated, message):
    write_function(study, AS_BALANCED)
    add_scheme(study, stated)
    with pytest.raises(mm.MeetMixError, match=message) as refused:
        study.open().run()
    assert not isinstance(refused.value, mm.RunFailedError)


def test_a_function_is_warned_of_a_small_mixture_only_if_balanced_would_fill_more():
    pools = {domain: [TrainingMeeting(domain, str(n), 83) for n in range(9)] for domain in "ab"}
    balanced = draw_mixture(pools, {"a": 400, "b": 400}, 1)
    assert sum(meeting.tokens for meeting in balanced) == 664
    assert [_budget_used(800, chosen, pools, 1).passed for chosen in (balanced, balanced[1:])] == [True, False]
