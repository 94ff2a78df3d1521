"""`run`, the report, `advise`, `compare`, the model card and SQL all render one decision."""

import json
import random

import polars as pl
import pytest

import meetmix_assets as mm
from meetmix_assets.core.text import for_study
from meetmix_assets_tests.pages import sentences_of
from meetmix_assets_tests.studies import BALANCED, read_rows, write_rows

WORDS = [a + b + c for a in "bdfgklmnprtv" for b in "aeiou" for c in ("b", "k", "m", "p", "rk", "lt")]
RUSSIAN = "Совет утвердил бюджет и назначил нового директора 2024."
DOMAINS = ("design", "standup")


def sentence(rng):
    return " ".join(rng.choices(WORDS, k=6)).capitalize() + "."


def replace_test_meetings(study, rng, count, russian=0.0, series=None):
    """Give each domain `count` test meetings with references of ten sentences, and return them by domain and id."""
    meetings = {}
    for domain in DOMAINS:
        tests = []
        for n in range(count):
            said = [sentence(rng) for _ in range(10)]
            row = {"id": f"t{n:02}", "split": "test", "source": "\n".join(f"A: {line}" for line in said)}
            row["summary"] = RUSSIAN if rng.random() < russian else " ".join(said)
            tests.append(row | ({"group_id": f"g{n // series}"} if series else {}))
            meetings[domain, row["id"]] = said
        file = study.folder / f"{domain}.jsonl"
        write_rows(file, [row for row in read_rows(file) if row["split"] != "test"] + tests)
    return meetings


def add_vendor(study, rng, meetings, name, right, stated=""):
    """Add minutes that get `right(domain, id)` of the ten sentences right, or that lack the meeting for None."""
    rows = [
        {"domain": domain, "meeting_id": meeting, "text": " ".join(said[:n] + [sentence(rng) for _ in said[n:]])}
        for (domain, meeting), said in meetings.items()
        if (n := right(domain, meeting)) is not None
    ]
    write_rows(study.folder / f"{name}.jsonl", rows)
    study.append(f'[external.{name}]\npath = "{name}.jsonl"\n{stated}')


def opened(study):
    return mm.open_study(study.file, home=study.home)


def without_models(study):
    study.file.write_text(study.file.read_text().partition("[[grid]]")[0])
    return study


def random_study(study, rng):
    """Add recipes of one to three seeds and a vendor, with gaps in their scores, and return a system to outdate."""
    meetings = replace_test_meetings(study, rng, 10, rng.choice([0, 0.2]), rng.choice([None, 2]))
    levels = [rng.choice([4, 4, 8]), rng.choice([4, 7])]
    for scheme, level in zip(("balanced", "natural"), levels, strict=True):
        for seed in range(rng.randint(1, 3)):
            stated = f'model = "m"\nscheme = "{scheme}"\nbudget = "2M"\ncondition = "pruned"\nseed = {seed}'
            add_vendor(study, rng, meetings, f"{scheme}{seed}", lambda *_, n=level: n + rng.randint(-1, 1), stated)
    share, level = rng.choice([0.3, 0.9, 1]), rng.choice([2, 10])
    add_vendor(study, rng, meetings, "vendor", lambda *_: level if rng.random() < share else None)
    study.append(rng.choice(["", "[decision]\nmargin = 0.2", "[decision]\nweights = { design = 3, standup = 1 }"]))
    return rng.choice([None, "balanced0", "vendor"])


def assert_sql_has(advice, study):
    [decision] = study.sql("FROM decision").to_dicts()
    assert decision.pop("status") == "current"
    named = {name: getattr(advice, name) and getattr(advice, name).name for name in ("leader", "cheapest")}
    named |= {name: json.dumps(getattr(advice.goal, name)) for name in ("weights", "require")}
    named |= {"margin": advice.goal.margin, "cautions": "\n".join(advice.cautions) or None}
    named["against_baseline"] = advice.on_baseline
    assert decision == {name: named[name] if name in named else getattr(advice, name) for name in decision}
    ranking = study.sql("SELECT name, score, ci_low, is_partial, gap_difference, cost_money FROM ranking ORDER BY rank")
    assert ranking.rows() == [
        (c.name, c.score, c.ci_low, c.is_partial, c.gap and c.gap.difference, c.cost and c.cost.money)
        for c in advice.ranking
    ]


@pytest.fixture
def two_vendors(study):
    rng = random.Random(0)
    meetings = replace_test_meetings(without_models(study), rng, 8)
    add_vendor(study, rng, meetings, "a", lambda *_: rng.randint(7, 9), "price_per_meeting = 0.5")
    add_vendor(study, rng, meetings, "b", lambda *_: rng.randint(3, 5), "price_per_meeting = 0.1")
    study.append('[decision]\nmetric = "rougeLsum"')
    return study


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.services
def test_all_surfaces_give_the_same_leader_and_verdict(built, seed):
    rng = random.Random(seed)
    to_outdate = random_study(built, rng)
    built.build()
    if to_outdate:
        rows = read_rows(built.folder / f"{to_outdate}.jsonl")
        write_rows(built.folder / f"{to_outdate}.jsonl", [rows[0] | {"text": "Edited."}, *rows[1:]])
    study = opened(built)
    page = sentences_of(study.report())
    advice = study.advise()
    assert advice.leader.name in advice.headline
    assert (f"external_{to_outdate}" in " ".join(advice.cautions)) or not to_outdate

    answer = study.run(only="tiny_zero-shot", skip_checks=True).answer
    card = (study.export(BALANCED, built.folder / "exported") / "README.md").read_text().replace("\\", "")
    for line in advice.answer:
        assert for_study(line, "study.toml") in answer
        assert for_study(line, "study.toml") in page
        assert for_study(line, "FILE") in card
    assert_sql_has(advice, study)

    for rival in advice.ranking[1:]:
        compared = study.compare(advice.leader.name, rival.name)
        assert (compared.study_decision.leader, compared.study_decision.verdict) == (advice.leader, advice.verdict)
        if advice.verdict == "clear" and not rival.is_partial:
            assert (compared.decision.leader.name, compared.decision.verdict) == (advice.leader.name, "clear")
        macro = compared.contrasts.filter(metric="rougeLsum", domain="macro").row(0, named=True)
        if advice.goal.weighting == "macro" and macro["difference"] is not None:
            assert macro["p_value"] == rival.p_value
            # Only the ranking's `equivalent` allows for the number of rivals.
            assert macro["verdict"] in (rival.gap.verdict, "equivalent")


@pytest.mark.services
def test_two_vendors_and_no_question_end_with_their_answer(two_vendors):
    study = two_vendors
    run = study.cli("run", "--skip-checks")
    assert run.returncode == 0, run.stderr
    headline = "If all domains matter equally, use external_a: it is clearly best on ROUGE-Lsum."
    for printed in (run, study.cli("advise"), study.cli("compare", "external_b", "external_a")):
        assert headline in printed.stdout
    assert headline in study.cli("report").stderr
    as_json = json.loads(study.cli("advise", "--json", "--margin", "0.9").stdout)
    assert (as_json["verdict"], as_json["margin"]) == ("equivalent", 0.9)


def test_the_tables_have_the_values_of_advise_json_under_its_keys(two_vendors):
    two_vendors.append("margin = 0.6")
    two_vendors.build(until="contrasts")
    advice, study = json.loads(two_vendors.cli("advise", "--json").stdout), opened(two_vendors)
    [decision] = study.sql("FROM decision").to_dicts()
    for key in ("verdict", "headline", "reason", "metric", "lower_is_better", "margin", "limited_by", "unreliable"):
        assert decision[key] == advice[key]
    assert (decision["leader"], decision["cheapest"]) == (advice["best"]["name"], "external_b")
    for row, candidate in zip(study.sql("FROM ranking ORDER BY rank").to_dicts(), advice["ranking"], strict=True):
        candidate |= {f"{part}_{k}": v for part in ("gap", "cost") for k, v in (candidate[part] or {}).items()}
        candidate |= {"systems": " ".join(candidate["systems"]), "metric": "rougeLsum", "status": "current"}
        candidate["judged_worse"] = " ".join(candidate["judged_worse"]) or None
        assert row == {column: candidate.get(column) for column in row} | {"rank": row["rank"]}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('metric = "rougeLsum"', 'metric = "rouge1"', "decision.metric changed from rougeLsum to rouge1"),
        ("[decision]", '[decision]\nweights = "micro"', "decision.weights changed from macro to micro"),
        ("[decision]", "[decision]\nrequire = { rouge2 = 0.9 }", "decision.require is now"),
        ("meeting = 0.1", "meeting = 0.2", "external.b.price_per_meeting changed from 0.1 to 0.2"),
        ("[decision]", '[judge]\nmodel = "tiny"\nsystems = ["external_a"]\n[decision]', "the missing scores changed"),
    ],
)
def test_an_edit_that_bears_on_the_decision_outdates_it_by_name(two_vendors, old, new, reason):
    two_vendors.build(until="contrasts")
    two_vendors.edit(old, new)
    assert two_vendors.sql("SELECT status FROM decision UNION SELECT status FROM ranking") == [("outdated",)]
    assert reason in two_vendors.sql("SELECT reason FROM partitions WHERE asset = 'contrasts'")[0][0]


def test_an_outdated_report_names_the_setting_even_once_the_contrasts_are_rebuilt(two_vendors):
    two_vendors.build(until="report")
    two_vendors.edit('metric = "rougeLsum"', 'metric = "rouge1"')
    two_vendors.build(until="contrasts")
    [(reason,)] = two_vendors.sql("SELECT reason FROM partitions WHERE asset = 'report'")
    assert "decision.metric changed from rougeLsum to rouge1" in reason


def test_the_decision_is_current_without_the_study_file_and_in_an_export(two_vendors, tmp_path):
    two_vendors.build(until="contrasts")
    study = opened(two_vendors)
    exported = study.export("scores", tmp_path / "shared")
    for folder in (study.folder, exported):
        assert_sql_has(study.advise(), mm.open_study(folder))
    assert pl.read_csv(exported / "decision.csv")["leader"].to_list() == ["external_a"]
    assert pl.read_csv(exported / "ranking.csv")["name"].to_list() == ["external_a", "external_b"]


def test_a_study_with_no_usable_score_has_a_decision_with_no_leader(built):
    built.edit("window = 400", "window = 390")
    built.build(until="contrasts", only=["study"])
    assert built.sql("SELECT verdict, leader, limited_by FROM decision") == [("cannot tell", None, "scores")]
    assert built.sql("FROM ranking") == []


def test_one_adapter_alone_ends_with_its_answer(built):
    built.edit('"zero-shot", "balanced"', '"balanced"')
    assert "It is the only system that is scored" in opened(built).run(skip_checks=True).answer


def test_compare_gives_a_verdict_on_two_adapters_but_not_on_their_recipes(study):
    rng = random.Random(0)
    meetings = replace_test_meetings(without_models(study), rng, 8)
    for scheme, level in (("balanced", 8), ("natural", 3)):
        stated = f'model = "m"\nscheme = "{scheme}"\nbudget = "2M"\nseed = 1'
        add_vendor(study, rng, meetings, scheme, lambda *_, n=level: n + rng.randint(-1, 1), stated)
    answer = opened(study).run(skip_checks=True).answer
    assert "in design, standup, a verdict on the recipes needs more seeds" in answer
    assert "use external_balanced: it is clearly best" in answer
    adapters = opened(study).compare("external_balanced", "external_natural")
    recipes = opened(study).compare("external_m_balanced_2M", "external_m_natural_2M")
    assert (adapters.decision.verdict, set(adapters.contrasts["verdict"])) == ("clear", {"higher"})
    assert (recipes.decision.verdict, set(recipes.contrasts["verdict"])) == ("needs seeds", {"needs seeds"})
    assert recipes.contrasts["ci_low"].equals(adapters.contrasts["ci_low"])


def test_references_in_another_script_count_in_the_verdict_of_an_english_corpus(study):
    rng = random.Random(0)
    meetings = replace_test_meetings(without_models(study), rng, 12, russian=1)
    study.edit('.jsonl"', '.jsonl"\nlanguage = "en"')
    study.add_external(lambda _: RUSSIAN.replace(" 2024", ""), "a")
    study.add_external(lambda _: "Ничего не произошло в 2024.", "b")
    assert "use external_a" in opened(study).run(skip_checks=True).answer
    counts = "SELECT DISTINCT n FROM scores WHERE metric = 'rougeLsum' AND domain = 'micro'"
    assert study.sql(counts) == [(len(meetings),)]


def test_series_count_by_default_and_changing_that_rescores_nothing(study):
    rng = random.Random(0)
    meetings = replace_test_meetings(without_models(study), rng, 20, series=4)
    add_vendor(study, rng, meetings, "a", lambda _, meeting: (10, 9, 4, 8, 4)[int(meeting[1:]) // 4])
    add_vendor(study, rng, meetings, "b", lambda *_: 5)
    study.build()

    def verdict_and_width():
        [(width,)] = study.sql("SELECT max(ci_high - ci_low) FROM scores WHERE metric = 'rougeLsum'")
        return opened(study).advise(weights={"design": 1}).verdict, width

    by_series = verdict_and_width()
    study.edit("resamples = 200", 'resample_by = "meeting"')
    assert study.to_do() == {}
    by_meeting = verdict_and_width()
    assert (by_series[0], by_meeting[0]) == ("cannot tell", "clear")
    assert by_series[1] > 2 * by_meeting[1]


def test_no_verdict_is_given_on_series_that_have_changed_since_they_were_read(built):
    built.edit_meeting("design", "test", group_id="new")
    with pytest.raises(mm.MeetMixError, match=r"of design form a series.*meetmix run --until corpora"):
        opened(built).advise()
    assert built.build() == ["corpora/design"]
    assert opened(built).advise().ranking


def test_the_section_decides_for_every_surface_and_outdates_no_score(study):
    rng = random.Random(0)
    meetings = replace_test_meetings(without_models(study), rng, 10)
    add_vendor(study, rng, meetings, "a", lambda domain, _: rng.randint(8, 9) if domain == "design" else 4)
    add_vendor(study, rng, meetings, "b", lambda domain, _: rng.randint(5, 6) if domain == "standup" else 3)
    study.edit('name = "small"', 'name = "small"\nbaseline = "external_a"')
    assert "use external_a" in opened(study).run(skip_checks=True).answer

    study.append('[decision]\nmetric = "ROUGE-1"\nweights = { standup = 1 }')
    result = opened(study).run(skip_checks=True)
    assert result.built == ["contrasts/study", "report/study"]
    assert result.answer.startswith("On weighted ROUGE-1, against the baseline external_a: external_b is clearly")
    assert "With the weights standup 100%, use external_b: it is clearly best on ROUGE-1." in result.answer
    assert "In design, external_b is clearly worse than external_a" in result.answer
    assert opened(study).advise(weights="macro").leader.name == "external_a"

    study.append("margin = 0.3")
    assert "external_b is equivalent to external_a" in opened(study).run(skip_checks=True).answer
    stored = opened(study).sql("FROM contrasts").filter(pl.col("verdict") == "equivalent")
    assert stored["metric", "domain"].filter(domain="standup").rows() == [("rouge1", "standup")]
