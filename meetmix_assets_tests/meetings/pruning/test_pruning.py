import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.core.lines import Lines
from meetmix_assets.core.turns import turns_in
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.meetings.pruning.guard import decide
from meetmix_assets.meetings.pruning.lexicon import propose_filler
from meetmix_assets.meetings.pruning.llm_pruner import accepted_deletions, judge_chunks
from meetmix_assets_tests.scripted import CUT, ScriptedEngine

ELEVEN_WORDS = "red green blue pink grey black white brown gold teal lime"


def lines_of(transcript):
    return Lines.of(turns_in(transcript))


def pruned(transcript):
    lines = lines_of(transcript)
    return lines.joined([decision.kept for decision in decide(lines, propose_filler(lines))])


@pytest.mark.parametrize(
    ("line", "guarded"),
    [
        ("PERSON6: Okay.", False),
        ("(PERSON6) Okay.", False),
        ("Speaker 4: Yeah.", False),
        ("PM: 25 euros.", True),
        ("At 10:30 then", True),
        ("Item 4:", True),
        ("PM: Agreed.", True),
        ("PM: The devotee was undue.", False),
        (f"PM: So it is the {ELEVEN_WORDS}.", False),
        (f"PM: {ELEVEN_WORDS} plum", True),
    ],
)
def test_the_guard_judges_the_text_and_not_the_label(line, guarded):
    decision = decide(lines_of(f"{line}\nA: rest"), proposed={0})[0]
    assert (decision.guarded, decision.kept, decision.overridden) == (guarded,) * 3


def test_the_lexicon_deletes_filler_and_keeps_answers_and_refusals():
    kept = ["A: Is it blue?", "C: Yeah.", "A: No.", "B: Friday.", "C: 好的我们开始"]
    spoken = ["A: Good morning.", kept[0], "B: Hmm.", kept[1], "B: Okay, thank you.", *kept[2:], "A: <laugh/> Mm-hmm."]
    assert pruned("\n".join(spoken)) == "\n".join(kept)


def test_text_with_no_line_breaks_is_cut_into_sentences_first():
    assert pruned("Thank you. The bus is late.Okay. Mr. Mayor spoke.") == "The bus is late.Mr. Mayor spoke."


def test_a_transcript_is_never_emptied():
    assert pruned("A: Okay.\nB: Bye.") == "A: Okay.\nB: Bye."


@given(st.text(min_size=1).map(str.strip).filter(bool), st.sets(st.integers(0, 20)))
def test_pruning_only_removes_proposed_unguarded_lines(transcript, proposed):
    lines = lines_of(transcript)
    assert lines.joined([True] * len(lines.texts)) == transcript
    for position, decision in enumerate(decide(lines, proposed)):
        assert decision.kept or (position in proposed and not decision.guarded)


def shown(prompt):
    return [int(number) for number in re.findall(r"^\[(\d+)\] ", prompt, re.MULTILINE)]


def chunks_for(script, lines=25):
    engine = ScriptedEngine(script)
    transcript = lines_of("\n".join(["A: words"] * lines))
    [verdicts] = judge_chunks(engine, load_prompt("pruning"), [transcript], chunk_lines=10, max_deleted_share=0.5)
    return verdicts, engine.prompts


def test_chunks_are_even_and_numbered_through_the_whole_transcript():
    verdicts, prompts = chunks_for(lambda prompt: {"delete": shown(prompt)[:1] * 2})
    assert [shown(prompt) for prompt in prompts] == [list(range(1, 9)), list(range(9, 17)), list(range(17, 26))]
    assert accepted_deletions(verdicts) == {0, 8, 16}


def test_an_answer_that_deletes_most_of_a_chunk_is_distrusted():
    verdicts, _ = chunks_for(lambda prompt: {"delete": shown(prompt)[: 5 if 9 in shown(prompt) else 4]}, lines=16)
    assert [(verdict.outcome, len(verdict.listed)) for verdict in verdicts] == [("accepted", 4), ("distrusted", 5)]
    assert accepted_deletions(verdicts) == {0, 1, 2, 3}


@pytest.mark.parametrize("bad", [{"delete": [99]}, {"delete": [True]}, {"delete": "1"}, [1], "Sure!", CUT])
def test_a_bad_answer_is_retried_smaller_and_then_recorded_as_failed(bad):
    verdicts, prompts = chunks_for(lambda prompt: bad if 1 in shown(prompt) else {"delete": shown(prompt)[:1]}, lines=8)
    assert [len(shown(prompt)) for prompt in prompts] == [8, 4, 4, 2, 2]
    assert [(v.first_line, v.last_line, v.outcome) for v in verdicts] == [
        (1, 2, "failed"),
        (3, 4, "accepted"),
        (5, 8, "accepted"),
    ]
    assert verdicts[0].listed is None
    assert accepted_deletions(verdicts) == {2, 4}


@pytest.mark.parametrize(
    ("line", "is_kept"),
    [
        *((line, True) for line in ("Motion 4 approved: yes", "Decision: okay", "Item 7: fine", "Vote: yes")),
        *((line, False) for line in ("Speaker 4: yes", "Will Chen: yes", "me013: okay", "Room 2: yes")),
    ],
)
def test_the_guard_reads_what_stands_before_a_colon_unless_it_is_a_name(line, is_kept):
    assert decide(lines_of(f"Room 2: We begin.\n{line}"), {1})[1].kept == is_kept
