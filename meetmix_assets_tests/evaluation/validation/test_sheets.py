"""Every label here is simulated."""

import csv
import io
from collections import Counter
from dataclasses import replace

import openpyxl
import polars as pl
import pytest
from scipy import stats

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.validation.returned import SheetReader
from meetmix_assets.evaluation.validation.sampling import sample_judge, sample_pruning
from meetmix_assets.evaluation.validation.sheets import COLUMNS, sheet_files, sheet_rows
from meetmix_assets_tests.meetings.corpora.test_own_corpora import as_csv

TASKS = ("completeness", "faithfulness", "conciseness")


@pytest.fixture(scope="module")
def pruning():
    lines = pl.DataFrame(
        {
            "meeting_id": f"m{m}",
            "line": n,
            "text": f"=1+1 é {m}/{n}",
            "kept": n % 4 > 0,
            "guarded": n % 4 == 1,
            "overridden": False,
        }
        for m in range(20)
        for n in range(1, 41 if m else 2000)
    )
    return sample_pruning({"x": lines}, "", seed=42)


@pytest.fixture(scope="module")
def judge():
    verdicts = pl.DataFrame(
        {
            "domain": "x",
            "meeting_id": f"m{m}",
            "dimension": task,
            "fact_id": n,
            "fact": f"{m}/{n}",
            "verdict": n % 4 > 0,
        }
        for m in range(10)
        for task in TASKS
        for n in range(18)
    )
    materials = {
        (task, "x", f"m{m}"): f"{task} m{m} " * (500 if task == "faithfulness" else 1)
        for m in range(10)
        for task in TASKS
    }
    return sample_judge("system", verdicts, materials, "", seed=42)


def test_the_pruning_sample_is_stratified_unforced_and_spread(pruning):
    assert Counter(item.model_label for item in pruning.items) == {True: 50, False: 50}
    assert all(item.position % 4 != 1 for item in pruning.items)
    assert max(Counter((item.meeting_id, item.model_label) for item in pruning.items).values()) == 3
    item = next(item for item in pruning.items if 4 < item.position < 36)
    context = pruning.materials[item.material].split("\n")
    assert (len(context), context[4]) == (9, f">>> {item.text}")


def test_the_judge_sample_has_only_the_material_that_each_task_allows(judge):
    assert Counter(item.task for item in judge.items) == {"completeness": 60, "faithfulness": 50, "conciseness": 60}
    assert len({item.meeting_id for item in judge.items}) == 6
    files, items, rows = sheet_files(judge, ["a"], as_csv=False), judge.by_id, sheet_rows(judge, "a")
    for item_id, _, task, _, _, material, *_ in rows:
        text = files[material].decode("utf-8-sig") if task == "faithfulness" else material
        assert text.startswith(f"{task} {items[item_id].meeting_id} ")
    meetings = [row[3] for row in rows if row[2] == "faithfulness"]
    assert meetings == sorted(meetings, key=meetings.index)


@pytest.mark.parametrize("kind", ["pruning", "judge"])
def test_nothing_in_a_sheet_tells_the_models_label(request, kind):
    sample = request.getfixturevalue(kind)
    flipped = replace(
        sample, items=[replace(item, model_label=not item.model_label) for item in reversed(sample.items)]
    )
    assert sheet_files(flipped, ["a"], as_csv=True) == sheet_files(sample, ["a"], as_csv=True)
    assert sheet_rows(sample, "a") != sheet_rows(sample, "b")
    items = sample.by_id
    for order in ([row[0] for row in sheet_rows(sample, "a")], sorted(items)):
        assert stats.pearsonr(range(len(order)), [float(items[item_id].model_label) for item_id in order]).pvalue > 0.01


def test_a_line_that_starts_with_an_equals_sign_stays_text(pruning):
    [workbook] = sheet_files(pruning, ["a"], as_csv=False).values()
    sheet = openpyxl.load_workbook(io.BytesIO(workbook)).active
    assert (sheet["E2"].data_type, sheet["E2"].value[:4], sheet["G2"].value) == ("s", "=1+1", None)
    assert [(rule.formula1, str(rule.sqref)) for rule in sheet.data_validations.dataValidation] == [
        ('"keep,delete"', "G2:G101")
    ]
    text = sheet_files(pruning, ["a"], as_csv=True)[f"{pruning.name}-a.csv"].decode("utf-8-sig")
    assert next(csv.DictReader(io.StringIO(text)))["text"].startswith("'=1+1")


def test_a_sheet_is_read_as_people_hand_it_back(pruning):
    rows = sheet_rows(pruning, "a")
    for n, row in enumerate(rows):
        row[0], row[1], row[6] = f" {row[0].upper()}", "A ", [" KEEP ", "Delete.", ""][n % 3]
    data = as_csv([["Pruning check"], [], [column.title() for column in COLUMNS], *sorted(rows), []], ";", "cp1252")
    labels = SheetReader({pruning.name: pruning}).read("a.csv", data)
    assert {(label.annotator, label.item_id): label.label for label in labels} == {
        ("a", row[0].strip().lower()): [True, False, None][n % 3] for n, row in enumerate(rows)
    }


def test_each_bad_row_is_named(pruning, judge):
    rows = [*sheet_rows(pruning, "a")[:4], sheet_rows(judge, "a")[0]]
    rows[0][6], rows[1][6], rows[2][4] = "yes", "keep", rows[3][4]
    with pytest.raises(
        MeetMixError, match=r"(?s)3 problems.*row 2: unknown label 'yes'.*row 4: .*sorted.*row 6: .*another sample"
    ):
        SheetReader({pruning.name: pruning}).read("a.csv", as_csv([COLUMNS, *rows]))
