import glob
import json
import tempfile

import pytest
from transformers import AutoTokenizer

import meetmix_assets as mm
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, read_rows

MIXTURE = "balanced_2K_pruned_s42"


def test_a_baseline_leads_the_answer_and_compare_gives_the_same_numbers(built):
    built.add_external(lambda row: row["source"][:200], name="vendor")
    built.edit('name = "small"', 'name = "small"\nbaseline = "External_Vendor"')
    study = mm.open_study(built.file, home=built.home)
    result = study.run()
    assert f"adapters/{BALANCED}" in result.current
    assert result.answer.startswith("On macro ROUGE-Lsum, against the baseline external_vendor: ")
    assert "Does anything beat the baseline?" in result.report.read_text()

    found = study.compare(BALANCED, "external_vendor")
    stored = study.sql(f"FROM contrasts WHERE question = 'baseline' AND arm_a = '{BALANCED}'")
    assert found.contrasts.equals(stored.select(found.contrasts.columns))
    scores = "SELECT meeting_id, score FROM meeting_scores WHERE metric = 'rougeLsum' AND system = '{}'"
    a, b = (dict(study.sql(scores.format(system)).rows()) for system in (BALANCED, "external_vendor"))
    largest = sorted(((name, a[name] - b[name]) for name in a), key=lambda gap: -abs(gap[1]))

    printed = json.loads(built.cli("compare", BALANCED, "external_vendor", "--json").stdout)
    assert [(row["meeting_id"], row["difference"]) for row in printed["meetings"]] == largest
    assert "too few meetings" in built.cli("compare", BALANCED, "external_vendor").stdout


def test_a_mistake_in_a_comparison_is_named(built):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    study, recipe = mm.open_study(built.file, home=built.home), BALANCED.removesuffix("_s42")
    assert f"Left out, as not scored yet: {recipe}_s7. Run `meetmix run`." in study.compare(recipe, ZERO_SHOT).notes
    for a, b, message in [
        (recipe, BALANCED, "Both sides include"),
        (f"{recipe}_s7", ZERO_SHOT, f"no current scores for {recipe}_s7"),
        ("tiny_zeroshot", BALANCED, f"Did you mean '{ZERO_SHOT}'"),
    ]:
        with pytest.raises(mm.MeetMixError, match=message):
            study.compare(a, b)
    built.edit('name = "small"', 'name = "small"\nbaseline = "tiny_zeroshot"')
    with pytest.raises(mm.MeetMixError, match=f"baseline: the study has no system .* Did you mean '{ZERO_SHOT}'"):
        study.plan()


def tokenised_by_trl(folder, model):
    from datasets import Dataset
    from huggingface_hub.constants import HF_HUB_DISABLE_TELEMETRY
    from trl import SFTConfig, SFTTrainer

    assert HF_HUB_DISABLE_TELEMETRY
    files = {split: glob.escape(str(folder / f"{split}.jsonl")) for split in ("train", "dev")}
    with tempfile.TemporaryDirectory() as scratch:
        # `load_dataset` reads these files in the same way, but also reports the call to a server.
        data = {split: Dataset.from_json(file, cache_dir=scratch) for split, file in files.items()}
        settings = SFTConfig(scratch, max_length=None, use_cpu=True, bf16=False, report_to="none")
        trainer = SFTTrainer(model.location, settings, train_dataset=data["train"], eval_dataset=data["dev"])
        loaded = {"train": trainer.train_dataset, "dev": trainer.eval_dataset}
        return {split: [len(row["input_ids"]) for row in rows] for split, rows in loaded.items()}


def test_an_exported_mixture_has_the_examples_and_token_counts_that_training_had(built, tiny_model):
    study = mm.open_study(built.file, home=built.home)
    folder = study.export(MIXTURE, built.folder / "chats")
    manifest = json.loads((folder / "manifest.json").read_text())
    tokenizer = AutoTokenizer.from_pretrained(tiny_model.location)
    for split in ("train", "dev"):
        chats = [row["messages"] for row in read_rows(folder / f"{split}.jsonl")]
        texts = [tokenizer.apply_chat_template(chat, tokenize=False).rstrip("\n") for chat in chats]
        counts = [len(tokenizer.encode(text, add_special_tokens=False)) for text in texts]
        assert counts == [line["tokens"] for line in manifest[split]["lines"]]
        assert 0 < max(counts) <= 400
    drawn = study.sql("SELECT domain, meeting_id, tokens FROM mixture_items ORDER BY position")
    assert manifest["train"]["lines"] == drawn.to_dicts()
    assert manifest["train"]["tokens"] == study.sql("SELECT tokens FROM training_runs").item()

    in_trl = tokenised_by_trl(folder, tiny_model)
    for split, lengths in in_trl.items():  # The chat template ends with a line break, which MeetMix does not train on.
        assert lengths == [line["tokens"] + 1 for line in manifest[split]["lines"]]

    built.edit("window = 400", "window = 390")
    with pytest.raises(mm.MeetMixError, match=f"The mixture {MIXTURE} is outdated"):
        study.export(MIXTURE, built.folder / "outdated")
    assert not list(built.folder.glob("*outdated*"))
