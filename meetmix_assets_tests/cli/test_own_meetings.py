"""From a folder of exports to a summariser."""

import json
import re
import subprocess
import sys

import pytest

from meetmix_assets.api.audit import audit_study
from meetmix_assets.api.chosen_system import chosen_system
from meetmix_assets.api.export import export_system
from meetmix_assets.api.starting.choices import TIERS, choose
from meetmix_assets.api.starting.study_file import study_text
from meetmix_assets.api.starting.survey import survey
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.study import load_study
from meetmix_assets_tests.meetings.corpora.exports import export_folder, sample, teams_vtt, word, write, zoom_vtt
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, SmallStudy, read_rows, write_rows


@pytest.mark.services
def test_a_folder_goes_through_init_audit_run_advise_export_and_summarize(tmp_path, tiny_model):
    study, folder = SmallStudy(tmp_path), export_folder(tmp_path / "Our exports")
    started = study.cli("init", str(folder), "--out", str(study.file))
    assert "design: 4 train, 1 dev, 2 test" in started.stderr
    assert "On a machine with no GPU" in started.stderr
    assert "exists already" in study.cli("init", str(folder), "--out", str(study.file)).stderr
    study.edit("HuggingFaceTB/SmolLM2-135M-Instruct", tiny_model.location)
    study.edit("FacebookAI/roberta-base", "")
    study.edit('systems = ["*"]', "systems = []")  # The tutorial's test runs the judge that `init` chooses.
    assert "no gap can ever be significant" in study.cli("audit").stdout

    assert study.cli("run", "--only", "*balanced*_s42").returncode == 0
    read = dict(study.sql("SELECT meeting_id, transcript FROM meetings"))
    assert (len(read), read["design-01"]) == (15, sample("design")[0]["source"])
    best = json.loads(study.cli("advise", "--json").stdout)["best"]["name"]
    assert study.cli("export", best, str(tmp_path / "served")).returncode == 0
    assert (tmp_path / "served/adapter_model.safetensors").is_file()

    [(name, stored)] = study.sql("SELECT meeting_id, text FROM predictions WHERE domain = 'design' LIMIT 1")
    long = write(tmp_path, {"long.vtt": zoom_vtt("A: We talk and talk and talk.\nB: We do.\n" * 80)}) / "long.vtt"
    result = study.cli("summarize", best, str(folder / f"Design/{name}.vtt"), str(long), "--truncate", "--json")
    assert [(row["text"] == stored, row["truncated"]) for row in json.loads(result.stdout)] == [
        (True, False),
        (False, True),
    ]
    assert "long.vtt was cut to fit" in result.stderr
    [merged] = json.loads(study.cli("summarize", best, str(long), "--json").stdout)
    assert (merged["truncated"], merged["parts"] > 1) == (False, True)


@pytest.mark.parametrize("tier", TIERS, ids=lambda tier: str(tier.least_gpu_gb))
def test_init_writes_a_valid_study_for_each_machine(tmp_path, tier):
    folder = export_folder(tmp_path / "in")
    (folder / "Design").rename(folder / 'Ami"\n')
    write_rows(folder / "Macro.jsonl", [row | {"split": "test"} for row in sample("council")])
    domains, _ = survey(folder)
    file = tmp_path / "ours.toml"
    file.write_text(study_text("ours", file, domains, choose(domains, tier.least_gpu_gb, True), "a machine"))
    study = load_study(file)
    assert (study.domains, study.training_domains) == (["our-ami", "our-macro", "standup"], ["our-ami", "standup"])
    assert all(corpus.path.exists() for corpus in study.corpora.values())
    assert (study.models[tier.name].id, study.pruning.method == "llm") == (tier.id, tier.prunes_and_judges)


@pytest.mark.parametrize("merge", [False, True])
def test_the_cards_own_code_gives_the_stored_prediction_without_meetmix(built, tmp_path, merge):
    built.edit('path = "design.jsonl"', 'path = "design.jsonl"\nlicence = "CC BY-NC 4.0 <b>|\\u001b[2J"')
    export_system(built.workspace, BALANCED, folder := tmp_path / "served", merge)
    [(transcript, stored, zero_shot)] = built.sql(
        "SELECT transcript, a.text, z.text FROM meetings JOIN predictions AS a USING (domain, meeting_id) "
        f"JOIN predictions AS z USING (domain, meeting_id) WHERE (a.system, z.system) = ('{BALANCED}', '{ZERO_SHOT}') "
        "AND NOT a.truncated AND a.text != z.text LIMIT 1"
    )
    (folder / "transcript.txt").write_text(transcript)
    card = (folder / "README.md").read_text()
    program = (
        "import sys; sys.modules['meetmix_assets'] = None\n" + re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=folder).decode() == f"{stored}\n" != zero_shot
    assert (folder / "adapter_config.json").exists() != merge
    assert all(
        text in card for text in ("design, licensed for non-commercial", r"\<b\>\|", "| ROUGE-Lsum | standup | 2 |")
    )
    assert "\x1b" not in card
    assert f"trained on {built.sql('SELECT examples FROM training_runs')[0][0]} examples" in card
    with pytest.raises(MeetMixError, match="not an empty folder"):
        export_system(built.workspace, BALANCED, folder)


def test_an_outdated_adapter_is_used_unless_that_would_misuse_it(built):
    built.edit("r = 4", "r = 8")
    job, adapter = chosen_system(built.workspace, "Tiny_balanced_2k_pruned")
    assert (job.key, adapter.manifest.fingerprint["training.r"]) == (BALANCED, 4)
    built.edit("window = 400", "window = 300")
    with pytest.raises(MeetMixError, match=r"trained with another tokens\.window"):
        chosen_system(built.workspace, BALANCED)


def test_the_audit_names_the_files_behind_each_finding(study):
    [leaked, *_] = (row["source"] for row in read_rows(study.folder / "design.jsonl"))
    files = {
        "test/copy.vtt": teams_vtt(leaked + " Bye."),
        "test/copy.md": "Tea.",
        "train/lone.vtt": teams_vtt("A: Tea."),
    }
    files |= {
        "train/swapped.txt": "A: Tea.",
        "train/swapped.minutes.docx": word("We spoke of tea at some length. " * 3),
    }
    files |= {"dev/long.txt": "A: " + " ".join(map(str, range(999))), "dev/long.md": "会议决定了预算"}
    write(study.folder / "own", files)
    study.append('[corpora.own]\npath = "own"\nlanguage = "en"')
    study.build(until="audit")
    expected = {
        "files_used": "lone.vtt",
        "no_duplicates_across": r"design\.jsonl, line 1; .*copy\.vtt",
        "minutes_shorter_than_transcript": "swapped.minutes.docx",
        "transcripts_fit_window": "long.txt",
        "test_sets_can_tell": "copy.vtt",
    }
    found = study.sql("SELECT name, files FROM audit_findings WHERE domain = 'own'")
    assert [name for name, _ in found] == list(expected)
    assert all(re.search(expected[name], files) for name, files in found)
    assert {name for (name,) in study.sql("SELECT name FROM checks WHERE asset = 'audit' AND NOT passed")} == set(
        expected
    )

    write(study.folder, {"own/dev/a.minutes.docx": "?", "own/dev/b.vtt": "?", "standup.jsonl": "?"})
    _, flaws = audit_study(study.workspace)
    assert [flaw.name for flaw in flaws[:4]] == ["files_readable"] * 3 + ["files_used"]


def test_own_schemes_are_drawn_and_compared(built):
    built.append(
        '[schemes.mild]\nkind = "temperature"\nalpha = 0.5\n[schemes.once]\nkind = "capped"\nmax_repeats = 0.5\n'
        '[schemes.mine]\nkind = "weights"\nweights = {design = 1, standup = 0}\n'
        '[[grid]]\nmodels = ["tiny"]\nschemes = ["Mild", "once", "mine"]\nbudgets = ["2K"]'
    )
    built.build(until="mixtures")
    assert built.sql("SELECT token_share FROM mixture_domains WHERE mixture LIKE 'mine%'") == [(1,), (0,)]
    assert built.sql("SELECT partition FROM checks WHERE name = 'budget_allotted' AND NOT passed") == [
        ("once_2K_pruned_s42",)
    ]
    built.build(until="contrasts", only=["*mine*", "study"])
    assert built.sql("SELECT DISTINCT arm_a, arm_b FROM contrasts WHERE question = 'schemes'") == [
        ("tiny_mine_2K_pruned_s42", BALANCED)
    ]
    built.edit("alpha = 0.5", "alpha = 0.3")
    assert built.to_do()["mixtures/mild_2K_pruned_s42"] == ("outdated", "schemes.mild.alpha changed from 0.5 to 0.3")


def test_init_says_which_folders_are_no_domain_or_are_left_out_of_the_mixtures(tmp_path):
    from meetmix_assets.api.starting.survey import survey

    sizes = {"board": 5, "sales": 2}
    files = {f"{d}/{n}{kind}.txt": f"A: {d} {n}" for d in sizes for n in range(sizes[d]) for kind in ("", ".minutes")}
    folder = write(tmp_path / "ours", files)
    assert survey(folder)[1][0].startswith("sales is scored but left out of every mixture")
    (folder / "sales").rename(folder / "training")
    assert "board are no domains of their own" in survey(folder)[1][0]
