"""What each step stores, seen through SQL."""

import json

import pytest
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from meetmix_assets.assets.evaluation import metric_scores
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.training import qlora
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, read_rows, write_rows


def failed_checks(study):
    return dict(study.sql("SELECT name, message FROM checks WHERE NOT passed"))


def first_reference(row):
    return row["summary"] if isinstance(row["summary"], str) else row["summary"][-1]


def test_train_and_dev_are_pruned_and_test_never_is(built):
    lines = built.sql(
        "SELECT split, bool_and(kept), string_agg(text, chr(10) ORDER BY line) = any_value(transcript) "
        "FROM pruned_lines JOIN meetings USING (domain, meeting_id) GROUP BY split, meeting_id"
    )
    assert set(lines) == {("train", False, True), ("dev", False, True)}
    assert built.sql(
        "SELECT DISTINCT transcript_chars = length(transcript) "
        "FROM predictions JOIN meetings USING (domain, meeting_id)"
    ) == [(True,)]
    assert all(0 < share < 0.3 for (share,) in built.sql("SELECT reduction FROM pruning_statistics"))


def test_the_budget_counts_exactly_what_is_trained_on(built):
    [(drawn, examples)] = built.sql("SELECT sum(tokens), count(*) FROM mixture_items")
    assert built.sql("SELECT tokens, examples FROM training_runs") == [(drawn, examples)]
    assert built.sql("SELECT DISTINCT split FROM mixture_items JOIN meetings USING (domain, meeting_id)") == [
        ("train",)
    ]
    assert built.sql("SELECT quota_tokens, tokens <= quota_tokens FROM mixture_domains") == [(1000, True)] * 2


def test_losses_are_stored_by_epoch_and_domain(built):
    epochs = built.sql("SELECT epoch, selected, dev_loss = min(dev_loss) OVER () FROM training_epochs ORDER BY 1")
    assert [epoch for epoch, _, _ in epochs] == [1, 2]
    assert all(selected == lowest for _, selected, lowest in epochs)
    assert built.sql("SELECT epoch, count(train_loss), count(dev_loss) FROM domain_losses GROUP BY 1 ORDER BY 1") == [
        (0, 0, 2),
        (1, 2, 2),
        (2, 2, 2),
    ]


def test_plain_peft_gives_the_stored_minutes(built, tiny_model):
    [(folder,)] = built.sql("SELECT folder FROM partitions WHERE asset = 'adapters'")
    query = "SELECT transcript, text FROM predictions JOIN meetings USING (domain, meeting_id) WHERE system = '{}'"
    transcript, stored = built.sql(query.format(BALANCED))[0]
    base = AutoModelForCausalLM.from_pretrained(tiny_model.location)
    model = PeftModel.from_pretrained(base, built.workspace.folder.root / folder / "adapter")
    tokenizer = AutoTokenizer.from_pretrained(tiny_model.location)
    chat = load_prompt("summary").chat(transcript=transcript)
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    generated = model.generate(**inputs, max_new_tokens=12, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    assert tokenizer.decode(generated, skip_special_tokens=True).strip() == stored
    assert (transcript, stored) not in built.sql(query.format(ZERO_SHOT))


def test_an_interrupted_adapter_is_unseen_and_then_ends_the_same(study, built, monkeypatch):
    def killed_after_saving(*arguments):
        save_checkpoint(*arguments)
        raise KeyboardInterrupt

    save_checkpoint = qlora.save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(qlora, "save_checkpoint", killed_after_saving)
        study.build()
    assert study.sql("FROM training_epochs") == []
    assert len(list(study.workspace.folder.unfinished.rglob("checkpoint.pt"))) == 1
    assert study.build()[0] == f"adapters/{BALANCED}"
    for table in ("training_epochs", "predictions", "scores"):
        assert study.sql(f"FROM {table} ORDER BY ALL") == built.sql(f"FROM {table} ORDER BY ALL")
    assert list(study.workspace.folder.unfinished.rglob("checkpoint.pt")) == []


def test_external_minutes_are_scored_like_any_system(built, roberta_base):
    built.edit('bertscore_model = ""', f'bertscore_model = "{roberta_base.location}"')
    built.add_external(lambda row: first_reference(row) if "standup" in row["id"] else "", stated='budget = "2M"')
    built.build(only=["external_*"])
    scores = built.sql(
        "SELECT domain, round(score, 5), count(*) FROM scores "
        "WHERE system = 'external_baseline' AND budget_tokens = 2000000 GROUP BY ALL ORDER BY 1"
    )
    assert scores == [("design", 0.0, 7), ("macro", 0.5, 7), ("micro", 0.5, 7), ("standup", 1.0, 7)]
    assert "2 of 4 minutes are empty" in failed_checks(built)["no_empty_minutes"]


def test_misleading_scores_carry_a_caveat_and_fail_a_check(built, roberta_base):
    built.edit('bertscore_model = ""', f'bertscore_model = "{roberta_base.location}"\nbertscore_whole = false')
    built.edit_meeting("standup", "test", summary="The build is broken again. " * 120)
    built.add_external(first_reference)
    built.build(only=["external_*"])
    checks = failed_checks(built)
    assert "first 512 tokens of the minutes or a reference in 1 of 4" in checks["bertscore_reads_whole_texts"]
    assert "standup/" in checks["no_looping_minutes"]
    assert built.sql("SELECT domain, count(caveat) FROM meeting_scores GROUP BY 1 ORDER BY 1") == [
        ("design", 0),
        ("standup", 3),
    ]


def test_scores_that_rouge_score_disputes_are_not_stored(built, monkeypatch):
    def slightly_off(*arguments):
        return [scores | {"rouge2": scores["rouge2"] + 1e-6} for scores in rouge_scores(*arguments)]

    rouge_scores = metric_scores.rouge_scores
    monkeypatch.setattr(metric_scores, "rouge_scores", slightly_off)
    built.add_external(lambda _: "The team met.")
    with pytest.raises(MeetMixError, match="rouge-score gives"):
        built.build()
    assert built.sql("FROM scores WHERE system = 'external_baseline'") == []


def test_a_quota_too_small_for_one_meeting_is_a_loud_warning(study, caplog):
    study.edit_meeting("design", "train", summary="Long. " * 400)
    short = [{"id": n, "source": f"A: {n}", "summary": "B.", "split": "train"} for n in range(3)]
    write_rows(study.folder / "standup.jsonl", short)
    study.edit('"2K"', "500")
    study.build(until="mixtures")
    assert "design gets NO MEETINGS" in caplog.text
    checks = failed_checks(study)
    assert "design gets NO MEETINGS" in checks["quotas_met"]
    assert "design/design-01" in checks["summaries_fit_window"]
    assert "no dev, test meetings" in checks["split_sizes"]
    study.edit("500", "100")
    with pytest.raises(MeetMixError, match="is empty"):
        study.build(until="mixtures")


def test_a_domain_without_training_meetings_must_be_test_only(study):
    rows = read_rows(study.folder / "standup.jsonl")
    write_rows(study.folder / "standup.jsonl", [row for row in rows if row["split"] != "train"])
    with pytest.raises(MeetMixError, match=r"corpora\.standup.*test_only = true"):
        study.build()
    study.edit('path = "standup.jsonl"', 'path = "standup.jsonl"\ntest_only = true')
    study.edit('"balanced"]', '"example"]\nconditions = ["unpruned"]')
    study.build()
    assert study.sql("SELECT domain, draws FROM mixture_domains") == [("design", 4)]
    assert study.sql("SELECT DISTINCT domain FROM domain_losses") == [("design",)]
    assert study.sql("SELECT count(DISTINCT system) FROM scores WHERE domain = 'standup'") == [(2,)]


def test_a_transcript_in_two_splits_fails_a_check(study):
    leaked = read_rows(study.folder / "design.jsonl")[0]["source"].upper()
    study.edit_meeting("design", "test", source=leaked)
    study.build(until="corpora")
    assert "design-01 (train) = design-06 (test)" in failed_checks(study)["no_meeting_in_two_splits"]


def test_a_cap_leaves_meetings_in_the_corpus_and_out_of_the_scores(built):
    built.append("[sample]\nmax_test_meetings = 1")
    built.build()
    assert built.sql("SELECT used, count(*) FROM meetings WHERE split = 'test' GROUP BY 1 ORDER BY 1") == [
        (False, 2),
        (True, 2),
    ]
    assert built.sql("SELECT DISTINCT n FROM scores WHERE domain = 'micro'") == [(2,)]


@pytest.mark.parametrize("system", [ZERO_SHOT, BALANCED])
def test_a_model_with_too_little_context_is_refused_before_it_runs(study, system):
    study.edit("window = 400", "window = 2040")
    with pytest.raises(MeetMixError, match="The context of"):
        study.build(only=[system])
    assert not list(study.workspace.folder.partitions.glob("adapters/*/*"))


def test_an_output_records_the_libraries_that_made_it(built):
    [file] = built.workspace.folder.partitions.glob("adapters/*/*/manifest.json")
    assert {"torch", "transformers", "peft", "bitsandbytes"} < json.loads(file.read_text())["libraries"].keys()
