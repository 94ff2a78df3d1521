"""Chunk-and-merge: every turn reaches the model, in prompts that fit."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets import open_study
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.summarising.parts import split_transcript
from meetmix_assets.evaluation.summarising.summariser import Summariser
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import Answer
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets_tests.scripted import ScriptedEngine
from meetmix_assets_tests.servers import completion, serve_api
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT

PROMPT, MERGE = Prompt("Minutes of:\n{transcript}"), Prompt("Merge:\n{minutes}")
LONG = "\n".join(f"S{n % 2}: We agree on item #{n} of the plan." for n in range(200))


@pytest.fixture(scope="module")
def encoder(smollm2):
    return ChatEncoder.load(smollm2)


def first_and_last_item(prompt):
    items = re.findall(r"#\d+", prompt)
    return f"{items[0]} to {items[-1]} " + "and so on " * 12


@given(
    st.lists(
        st.lists(st.sampled_from(["yes", "roof.", "好的。", "x" * 90, "🙂", "10:30"]), min_size=1, max_size=80),
        min_size=1,
        max_size=12,
    ),
    st.integers(30, 200),
)
def test_the_parts_fit_and_hold_every_word_in_order(encoder, turns, room):
    lines = [f"S{n}: {' '.join(words)}" for n, words in enumerate(turns)]

    def fits(text):
        return encoder.count_tokens([text])[0] <= room

    parts = split_transcript("\n".join(lines), encoder, room, fits)
    assert all(map(fits, parts))
    pieces = "\n".join(parts).split("\n")
    for n, line in enumerate(lines):
        own = [piece.partition(": ")[2] for piece in pieces if piece.startswith(f"S{n}: ")]
        assert "".join(own).replace(" ", "") == "".join(turns[n])
        assert len(own) == 1 or encoder.count_tokens([line])[0] > 0.8 * room
    assert pieces == sorted(pieces, key=lambda piece: int(piece[1 : piece.index(":")]))


def test_a_long_meeting_is_merged_in_rounds_and_a_short_one_is_asked_as_before(encoder):
    engine, truncating = ScriptedEngine(first_and_last_item), ScriptedEngine(first_and_last_item)
    long, short = Summariser(encoder, PROMPT, 220, 100, MERGE).write(engine, [LONG, "Li: Item #7."])
    assert long.final.text.startswith("#0 to #199")
    assert (long.transcript_chars, long.cut_parts, long.empty_parts, short.parts) == (len(LONG), 0, 0, 1)
    assert "\n".join(prompt.removeprefix("Minutes of:\n") for prompt in engine.prompts[: long.parts]) == LONG
    assert len(long.answers) > long.parts + 3
    assert max(len(encoder.encode_prompt([{"role": "user", "content": p}])) for p in engine.prompts) <= 220

    cut, _ = Summariser(encoder, PROMPT, 220, 100).write(truncating, [LONG, "Li: Item #7."])
    assert (cut.parts, truncating.prompts[1]) == (1, engine.prompts[long.parts])
    assert cut.transcript_chars < len(LONG) / 10


def test_merging_ends_even_if_the_model_ignores_its_limit_and_losses_are_counted(encoder):
    def script(prompt):
        return Answer("", 1, 0, "refusal") if "item #0 " in prompt else "word " * 500

    [minutes] = Summariser(encoder, PROMPT, 220, 100, MERGE).write(ScriptedEngine(script), [LONG])
    assert (minutes.empty_parts, minutes.cut_parts) == (1, len(minutes.answers) - 2)
    [empty] = Summariser(encoder, PROMPT, 220, 100, MERGE).write(ScriptedEngine(lambda _: ""), [LONG])
    assert (empty.final.text, empty.empty_parts) == ("", empty.parts)
    with pytest.raises(MeetMixError, match="no room to merge"):
        Summariser(encoder, PROMPT, 70, 100, MERGE).write(ScriptedEngine(script), [LONG])


@pytest.mark.parametrize("calls_before_the_kill", [5, 19])
def test_an_interrupted_merge_resumes_without_asking_twice(encoder, tmp_path, calls_before_the_kill):
    def dying(prompt):
        if len(first.prompts) > calls_before_the_kill:
            raise KeyboardInterrupt
        return first_and_last_item(prompt)

    summariser = Summariser(encoder, PROMPT, 220, 100, MERGE)
    first, second = ScriptedEngine(dying), ScriptedEngine(first_and_last_item)
    with pytest.raises(KeyboardInterrupt):
        summariser.write(CachedEngine(first, tmp_path), [LONG])
    [minutes] = summariser.write(CachedEngine(second, tmp_path), [LONG])
    assert len(second.prompts) == len(minutes.answers) - calls_before_the_kill
    assert minutes.final.text.startswith("#0 to #199")


def test_a_study_holds_both_methods_and_a_longer_window_without_training_again(built):
    built.edit('models = ["tiny"]', 'models = ["tiny", "whole", "wide"]')
    built.append('[models.whole]\nlike = "tiny"\ngeneration = { long_meetings = "Merge" }')
    built.append('[models.wide]\nlike = "tiny"\ngeneration = { window = 900 }')
    assert not [name for name in built.to_do() if "/tiny_" in name]
    built.edit_meeting("design", "test", source=LONG[:3000])
    built.build(until="contrasts")
    query = "SELECT split_part(system, '_', 1), max(parts), bool_or(truncated), max(transcript_chars) FROM predictions"
    tiny, whole, wide = built.sql(f"{query} GROUP BY ALL ORDER BY 1")
    assert (tiny[1:3], wide[1], whole[2]) == ((1, True), 1, False)
    assert whole[1] > 1
    assert tiny[3] < wide[3] <= whole[3]
    assert built.sql("SELECT count(DISTINCT seconds) FROM training_runs") == [(1,)]
    assert ("whole_zero-shot", ZERO_SHOT) in built.sql("SELECT arm_a, arm_b FROM contrasts WHERE question = 'models'")

    built.edit("window = 900", "window = 900000")
    assert re.search(r"under models\.wide\.generation\.window \(900,000\)", built.cli("run").stderr)


def test_summarize_reads_the_whole_meeting_unless_told_to_truncate(built):
    (file := built.folder / "new.txt").write_text(LONG[:3000])
    study = open_study(built.file, built.home)
    assert study.summarize(BALANCED, file)["truncated", "transcript_chars"].row(0) == (False, len(LONG[:3000].strip()))
    assert "cover only its first" in built.cli("summarize", BALANCED, str(file), "--truncate").stderr
    folder = study.export(BALANCED, built.folder / "served")
    assert "{minutes}" in (folder / "merge-prompt.txt").read_text()
    assert "## Long meetings" in (folder / "README.md").read_text()


def test_a_server_merges_too_and_is_asked_again_about_an_empty_part(study):
    asked = []

    def respond(request, _headers):
        asked.append(request["messages"][0]["content"])
        return completion("" if len(asked) == 1 else f"Minutes {len(asked[-1])}.")

    with serve_api(respond) as address:
        study.append(f'[models.api]\nid = "x"\nengine = "openai"\nbase_url = "{address}"\nconcurrency = 1')
        study.edit('["tiny"]\nschemes = ["zero-shot", "balanced"]', '["api"]\nschemes = ["zero-shot"]')
        study.edit("max_new_tokens = 12", 'max_new_tokens = 12\nlong_meetings = "merge"')
        study.edit_meeting("design", "test", source=LONG[:3000])
        study.build(until="predictions")
        assert study.sql("SELECT sum(empty_parts), bool_or(truncated) FROM predictions") == [(1, False)]
        calls = len(asked)
        study.build(until="predictions")
    assert study.sql("SELECT sum(empty_parts) FROM predictions") == [(0,)]
    assert len(asked) == calls + 2
