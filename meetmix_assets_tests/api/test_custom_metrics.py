import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import meetmix_assets as mm
from meetmix_assets.decision.decide import decide
from meetmix_assets.decision.goal import Goal
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.panel import Panel
from meetmix_assets.evaluation.custom_metric import call_on_meetings, changed_files
from meetmix_assets.study import System
from meetmix_assets.study.metrics import Metric
from meetmix_assets_tests.executors.backfills import is_gone
from meetmix_assets_tests.forked_commands import started_command
from meetmix_assets_tests.studies import BALANCED, eventually, read_rows, write_rows

MINE = """
import helper

def _count(text):
    return len(text) * helper.SCALE

def length(minutes, references, transcript):
    return _count(minutes)

def heard(minutes, references, transcript):
    return len(transcript) - sum(map(len, references))
"""


@pytest.fixture
def measured(built):
    (built.folder / "mine.py").write_text(MINE)
    (built.folder / "helper.py").write_text("SCALE = 1\n")
    built.append('[metrics.custom.text_length]\nfunction = "mine.py:length"\nlower_is_better = true')
    built.append('[metrics.custom.heard]\nfunction = "mine.py:heard"')
    return built


@pytest.mark.services
def test_a_custom_metric_flows_through_scores_contrasts_advice_and_the_report(measured):
    measured.add_external(lambda row: "", name="silent")
    study = mm.open_study(measured.file, home=measured.home)
    result = study.run()
    assert f"adapters/{BALANCED}" in result.current
    wrong = """
        FROM meeting_scores JOIN predictions USING (system, domain, meeting_id) JOIN meetings USING (domain, meeting_id)
        WHERE metric = 'text_length' AND score != length(text)
           OR metric = 'heard' AND score != length(transcript) - (
               SELECT sum(length(r.text)) FROM reference_minutes r WHERE r.meeting_id = meetings.meeting_id)
    """
    assert study.sql(wrong).is_empty()
    assert len(study.sql("FROM scores WHERE metric = 'text_length' AND status = 'current' AND domain = 'macro'")) == 3
    directions = study.sql("SELECT DISTINCT metric FROM contrasts WHERE lower_is_better")
    assert directions["metric"].to_list() == ["text_length"]

    advice = study.advise(metric="Text Length", floors={"design": 5})
    assert (advice.leader.name, str(advice.leader.score)) == ("external_silent", "0.0")
    assert [candidate.meets_floors for candidate in advice.ranking] == [True, False, False]
    assert advice.best_in("design") == advice.leader
    assert "text_length (lower is better)" in result.report.read_text()
    assert "Macro text_length (lower is better)" in measured.cli("advise", "--metric", "text_length").stdout
    card = study.export(BALANCED, measured.folder / "exported") / "README.md"
    assert "length (lower is better)" in card.read_text()


@pytest.mark.parametrize(
    ("file", "old", "new"), [("mine.py", "len(text) *", "2 * len(text) *"), ("helper.py", "1", "2")]
)
def test_an_edit_rescores_the_metrics_that_may_use_it_and_nothing_else(measured, file, old, new):
    total = "SELECT sum(score) FROM meeting_scores WHERE metric = 'text_length'"
    measured.build()
    [(before,)] = measured.sql(total)
    (measured.folder / file).write_text((measured.folder / file).read_text().replace(old, new))
    assert {partition.partition("/")[0] for partition in measured.build()} == {"custom_scores"}
    assert measured.sql(total) == [(2 * before,)]
    (measured.folder / "unrelated.txt").write_text("A log of the run.")
    measured.edit("lower_is_better = true", "")
    assert measured.to_do() == {}
    assert f"custom_scores/heard.{BALANCED}" in map(str, measured.partitions(only=["tiny_b*"], seeds=[42]))


@pytest.mark.services
def test_meetings_on_which_a_function_returns_none_are_in_no_mean_and_flatter_no_system(built):
    source = "def easy(minutes, *_):\n    return {'hard': None, 'easy': 9}.get(minutes, 1)\ndef forgot(*_):\n    1\n"
    (built.folder / "mine.py").write_text(source)
    firsts = {built.edit_meeting(domain, "test") for domain in ("design", "standup")}
    built.add_external(lambda row: "easy" if row["id"] in firsts else "hard", name="picky")
    built.append("\n".join(f'[metrics.custom.{name}]\nfunction = "mine.py:{name}"' for name in ("easy", "forgot")))
    study = built.open()
    page = study.run().report.read_text()

    means = "SELECT n, score FROM scores WHERE system = 'external_picky' AND metric = '{}' AND domain = 'macro'"
    assert [study.sql(means.format(metric)).row(0) for metric in ("easy", "forgot")] == [(2, 9), (0, None)]
    reasons = study.sql("SELECT DISTINCT caveat FROM meeting_scores WHERE metric = 'easy' AND score IS NULL")
    assert reasons.rows() == [("the metric's function returned None",)]
    last = study.advise(metric="easy").ranking[-1]
    assert (last.name, last.is_partial) == ("external_picky", True)
    assert "The function of easy returned None for 2 of 4 meetings" in page
    assert "The function of forgot returned None for all 4 meetings" in page
    assert "The function of forgot returned None for 4 of 4" not in page
    table = study.latex("SELECT system, score FROM scores WHERE metric = 'easy' AND domain = 'micro'", bold=True)
    assert r"external\_picky (partial) & 9" in table
    assert table.count(r"\textbf{1") == 2
    assert "none has a usable forgot score" in study.advise(metric="forgot").answer[0]


def test_a_data_file_that_the_metric_names_rescores_it(measured):
    (words := measured.folder / "words.txt").write_text("agreed")
    measured.append('files = ["words.txt"]')
    measured.build()
    words.write_text("decided")
    assert set(measured.to_do().values()) == {("outdated", "files changed")}


@pytest.mark.parametrize(
    ("source", "file"),
    [
        ("import importlib\ndef f(*_): return importlib.import_module('rules.' + 'words').value", "rules/words.py"),
        ("def f(*_):\n    from rules.words import value\n    return value", "rules/words.py"),
        (
            "import pathlib\ndef f(*_): return len((pathlib.Path(__file__).parent / 'terms.txt').read_text())",
            "terms.txt",
        ),
        ("TERMS = open('../above.txt').read()\ndef f(*_): return len(TERMS)", "../above.txt"),
    ],
)
def test_a_file_that_the_function_reads_or_imports_is_watched(tmp_path, source, file):
    (folder := tmp_path / "metric").mkdir()
    (folder / "rules").mkdir()
    (folder / "mine.py").write_text(source)
    (folder / file).write_text("value = 1")
    _, stamps = call_on_meetings(folder / "mine.py", "f", {"one": ("", [], "")}, tmp_path)
    assert (set(stamps), changed_files(folder, stamps)) == ({"mine.py", file}, [])
    (folder / file).write_text("value = 2")
    assert changed_files(folder, stamps) == [file]


def test_a_new_version_of_a_library_rescores(measured, tmp_path, monkeypatch):
    measured.build()
    (tmp_path / "libraries/words-2.0.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "libraries")
    assert set(measured.to_do().values()) == {("outdated", "installed libraries changed")}


def test_another_order_of_the_references_rescores(measured):
    measured.build()
    rows = read_rows(measured.folder / "standup.jsonl")
    turned = [row | {"summary": row["summary"][::-1]} if isinstance(row["summary"], list) else row for row in rows]
    write_rows(measured.folder / "standup.jsonl", turned)
    assert f"custom_scores/heard.{BALANCED}" in measured.to_do()


def test_a_very_long_expression_is_a_metric_like_any_other(measured):
    (measured.folder / "long.py").write_text("def f(minutes, *_): return " + " + ".join(["0.01"] * 400))
    measured.append('[metrics.custom.long]\nfunction = "long.py:f"')
    measured.build()
    assert measured.sql("SELECT DISTINCT round(score, 6) FROM scores WHERE metric = 'long'") == [(4,)]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", r"raised ZeroDivisionError: division by zero \(line 3\)"),
        ("'0.5'", "returned '0.5'"),
        ("float('nan')", "returned nan. It must return a number .*, or None"),
        ("1e300", r"returned 1e\+300"),
        ("sys.exit(0)", "raised SystemExit"),
        ("os._exit(0)", "ended its process with status 0"),
    ],
)
def test_an_exception_or_a_value_that_is_no_number_names_the_meeting(tmp_path, body, message):
    (file := tmp_path / "mine.py").write_text(f"import os, sys\ndef f(m, r, t):\n    return {body} if m else 1")
    with pytest.raises(mm.MeetMixError, match=f"On the meeting ami/two, the metric .*mine.py:f {message}"):
        call_on_meetings(file, "f", {"ami/one": ("", [], "", {}), "ami/two": ("x", [], "", {})}, tmp_path)


def test_numbers_of_other_types_are_scores_and_prints_stay_off_standard_output(tmp_path, capfd):
    (file := tmp_path / "mine.py").write_text("import numpy\ndef f(m, r, t):\n    print(m)\n    return eval(m)")
    meetings = {text: (text, [], "", {}) for text in ("True", "-3", "numpy.float32(0.5)")}
    assert call_on_meetings(file, "f", meetings, tmp_path)[0] == [1, -3, 0.5]
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ('[metrics.custom.a]\nfunction = "mine.length"', "must be a Python file and a function in it"),
        ('[metrics.custom.Rouge_1]\nfunction = "mine.py:length"', "is taken by MeetMix"),
        ('[metrics.custom."a.b"]\nfunction = "mine.py:length"', "letters, digits"),
        ('[metrics.custom.textlength]\nfunction = "mine.py:length"', "too close to 'text_length'"),
        ('[metrics.custom.a]\nfunction = "mine.py:length"\nlower_is_beter = true', "Did you mean 'lower_is_better'"),
        ('[metrics.custom.a]\nfunction = "mine.py:lenght"', "has no function 'lenght'. Did you mean 'length'"),
        ('[metrics.custom.a]\nfunction = "gone.py:length"', "gone.py cannot be read"),
    ],
)
def test_a_mistake_in_the_section_stops_the_run_before_it_starts(measured, section, message):
    measured.append(section)
    with pytest.raises(mm.MeetMixError, match=message) as refused:
        mm.open_study(measured.file, home=measured.home).run()
    assert not isinstance(refused.value, mm.RunFailedError)


@settings(max_examples=15)
@given(st.integers(0, 2**16), st.sampled_from([1, 1000, 1e9]))
def test_advice_where_lower_is_better_mirrors_advice_on_the_negated_scores(seed, scale):
    random, panel = np.random.RandomState(seed), Panel.of(("a", f"{n:02}") for n in range(12))
    scores = {name: random.randint(5, size=12) / 10 + random.randint(3) / 10 for name in "xyz"}
    costs = {name: -scale * values for name, values in scores.items()}

    def decision(metric, by_system):
        board = Scoreboard(panel, {"m": by_system}, metrics={"m": metric})
        return decide(board, recipes_of(System(n, n, "zero-shot") for n in scores), Goal(metric, {"a": 1.0}))

    plain, mirrored = decision(Metric("m", "m"), scores), decision(Metric("m", "m", lower_is_better=True), costs)
    assert mirrored.verdict == plain.verdict
    assert [c.score for c in mirrored.ranking] == pytest.approx([-scale * c.score for c in plain.ranking])
    assert all(candidate.ci_low <= candidate.score <= candidate.ci_high for candidate in mirrored.ranking)


def test_a_metric_and_what_it_started_end_with_a_killed_run(built):
    program = "import os, subprocess\ndef slow(*_):\n    child = subprocess.Popen(['sleep', '600'])\n"
    program += "    print(os.getpid(), child.pid, file=open('pids', 'w'), flush=True)\n    child.wait()"
    (built.folder / "slow.py").write_text(program)
    built.append('[metrics.custom.slow]\nfunction = "slow.py:slow"')
    with started_command(["run", "--until", "custom_scores", "--skip-checks"], built.environment):
        pids = eventually(lambda: (built.folder / "pids").exists() and (built.folder / "pids").read_text().split())
    assert eventually(lambda: all(is_gone(int(pid)) for pid in pids), 30)
