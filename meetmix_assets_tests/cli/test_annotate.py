"""Export, fill, import and report. Every label here is simulated, and the judge is scripted."""

import json
import shutil
import subprocess

import openpyxl
import pytest
from sklearn.metrics import cohen_kappa_score

from meetmix_assets.api.annotate import update_agreement, write_sheets
from meetmix_assets.api.cleaning.clean import clean
from meetmix_assets.assets import engines
from meetmix_assets.assets.validation.labels import import_labels
from meetmix_assets.assets.validation.samples import stored_samples
from meetmix_assets.cli.run import print_summary
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.validation.tasks import TASKS
from meetmix_assets_tests.scripted import ScriptedEngine, listed_facts, literal_judge

pytestmark = pytest.mark.services


def lenient_in_batches(prompt):
    answer = literal_judge(prompt)
    return answer | {"2": "yes"} if "facts" not in answer and len(listed_facts(prompt)) > 4 else answer


@pytest.fixture
def judged(built, monkeypatch):
    def minutes(row):
        said = " ".join(line.partition(": ")[2] for line in row["source"].split("\n")[:3])
        summary = row["summary"] if isinstance(row["summary"], str) else row["summary"][0]
        return f"=1+1 is two. Cake is free. {said} {summary}"[:420]

    built.add_external(minutes)
    built.append('[judge]\neven_if_unreliable = true\nmodel = "tiny"\nsystems = ["external_*"]')
    built.judge = ScriptedEngine(lenient_in_batches)
    monkeypatch.setattr(engines, "open_engine", lambda *_: built.judge)
    return built


def export(study, kind, annotators="a,b"):
    sample, _ = write_sheets(study.workspace, kind, study.folder / "out", None, annotators, 42, as_csv=False)
    assert not update_agreement(study.workspace, sample).failures
    return sorted((study.folder / "out").glob(f"{kind}-*.xlsx"))


def fill(study, file, label_of):
    items = {i: item for sample in stored_samples(study.workspace).values() for i, item in sample.by_id.items()}
    book = openpyxl.load_workbook(file)
    for n, row in enumerate(book.active.iter_rows(min_row=2)):
        item = items[row[0].value]
        label = label_of(n, item)
        row[6].value = None if label is None else TASKS[item.task].positive if label else TASKS[item.task].negative
    book.save(file)


def test_export_fill_resave_with_libreoffice_import_and_report(judged, tmp_path):
    if not (soffice := shutil.which("soffice")):
        pytest.skip("LibreOffice is not on the PATH")
    judged.build()
    sheets = export(judged, "judge") + export(judged, "pruning")
    for position, file in enumerate(sheets):
        fill(
            judged,
            file,
            lambda n, item, p=position: (
                None if n == p else item.task == "pruning" or (item.model_label and n % (3 + p) > 0)
            ),
        )
    for files, form in ((sheets[::2], "xlsx"), (sheets[1::2], "csv:Text - txt - csv (StarCalc):59,34,76")):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        subprocess.run(
            [soffice, profile, "--headless", "--convert-to", form, "--outdir", tmp_path / "back", *files],
            check=True,
            capture_output=True,
        )
    returned = sorted((tmp_path / "back").iterdir())
    assert [file.suffix for file in returned] == [".xlsx", ".csv"] * 2
    assert "=1+1 is two." in returned[1].read_text()

    result = judged.cli("annotate", "import", *map(str, returned))
    assert (result.returncode, "the judge, one fact at a time" in result.stdout) == (0, True), result.stderr
    assert "overruled most of the pruner's deletions in design (0% of" in result.stderr
    pairs = judged.sql(
        "SELECT model_label, label FROM annotation_items JOIN annotation_labels USING (item_id) "
        "WHERE task = 'faithfulness' AND annotator = 'b' AND label IS NOT NULL"
    )
    assert judged.sql(
        "SELECT n, kappa FROM agreement "
        "WHERE (task, domain, rater_a, rater_b) = ('faithfulness', '(all)', 'the judge, batched', 'b')"
    ) == [(len(pairs), pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True))))]
    assert judged.sql("SELECT count(*) FROM annotation_labels WHERE label IS NULL") == [(4,)]
    assert judged.sql("SELECT bool_or(model_label != single_verdict) FROM annotation_items") == [(True,)]
    assert judged.sql("SELECT bool_and(corrected < judged) FROM corrected_scores WHERE domain = 'macro'") == [(True,)]

    judged.build(until="report")
    report = judged.home / "small/report"
    assert all(
        text in (report / "report.html").read_text() for text in ("corrected for the judge", "Consider prune = false")
    )
    assert len([*report.glob("figures/kappa_*.pdf"), *report.glob("figures/upheld_*.pdf")]) == 4


def test_labels_are_never_lost(built):
    [sheet] = export(built, "pruning", "a")
    blank = shutil.copy(sheet, built.folder / "blank.xlsx")
    fill(built, sheet, lambda _, item: item.model_label)
    import_labels(built.workspace, [sheet])
    update_agreement(built.workspace)
    labels, folder = built.sql("FROM annotation_labels ORDER BY ALL"), built.workspace.folder

    def stored():
        return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.annotations.rglob("*.*")}

    before = stored()
    assert [own.new for own in import_labels(built.workspace, [sheet])] == [0]
    assert stored() == before
    with pytest.raises(MeetMixError, match="may hold labels"):
        export(built, "pruning", "a")
    import_labels(built.workspace, [blank])
    fill(built, blank, lambda n, item: item.model_label != (n == 0))
    with pytest.raises(MeetMixError, match=r"1 labels differ.*row 2"):
        import_labels(built.workspace, [blank])
    with pytest.raises(MeetMixError, match="two labels for one item"):
        import_labels(built.workspace, [sheet, blank], "c")

    built.edit_meeting("design", "train", source="A: Okay.\nB: Another meeting altogether.")
    built.build(until="agreement")
    clean(built.workspace, unplanned=True)
    assert built.sql("FROM annotation_labels ORDER BY ALL") == labels
    assert built.sql("SELECT source_is_current FROM annotation_samples") == [(False,)]
    assert [own.new for own in import_labels(built.workspace, [blank], replace=True)] == [1]


def test_a_literal_judge_and_the_lexicon_pass_their_probes(judged):
    judged.judge = ScriptedEngine(
        lambda prompt: {
            n: "yes" if fact in " ".join(prompt.rpartition("Facts:")[0].split()) else "no"
            for n, fact in listed_facts(prompt).items()
        }
    )
    judged.build(until="judge_probes")
    judged.build(until="pruner_probes")
    plentiful = "task NOT IN ('decisions', 'actions')"  # These meetings give too few of those.
    assert judged.sql(f"SELECT DISTINCT accuracy, reliable FROM probe_results WHERE {plentiful}") == [(1, True)]
    assert len(judged.sql(f"SELECT DISTINCT kind FROM probes WHERE {plentiful}")) == 6


def test_a_judge_that_accepts_everything_is_marked_unreliable_everywhere(judged, capsys):
    judged.judge = ScriptedEngine(
        lambda p: dict.fromkeys(listed_facts(p), "yes") if "Facts:" in p else literal_judge(p)
    )
    judged.build(until="metric_scores")
    judged.build(until="judge_scores")
    shutil.rmtree(judged.home / "small/partitions/judge_probes")
    print_summary(judged.workspace)
    assert "has not been probed" in capsys.readouterr().out
    judged.build(until="report")
    assert judged.sql("SELECT DISTINCT accuracy, reliable FROM probe_results WHERE task LIKE '%ness'") == [(0.5, False)]
    assert judged.sql("SELECT count(*) FROM checks WHERE asset = 'judge_probes' AND NOT passed") == [(5,)]
    print_summary(judged.workspace)
    assert "Faithfulness (judge), UNRELIABLE" in capsys.readouterr().out
    assert "Faithfulness (UNRELIABLE" in (judged.home / "small/report/report.html").read_text()
    advice = json.loads(judged.cli("advise", "--metric", "faithfulness", "--json").stdout)
    assert (advice["verdict"], advice["unreliable"]) == ("cannot tell", True)
