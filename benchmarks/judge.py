"""Count the prompt tokens of judging ten systems, against a baseline that makes one call for each fact.

    python -m benchmarks.judge

The baseline also extracts the references' facts again for each system. Only tokens are counted, so no model runs: each
sentence stands for a fact, and the tokenizer is SmolLM2's. Neither side uses the cache of answers, which would save the
baseline those repeated extractions.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence

from benchmarks.measuring import options_parser, require, show
from benchmarks.real_meetings import SMALL_MODEL, extract, from_hub, real_meetings, reference_of
from meetmix_assets.core.language import has_words, split_sentences
from meetmix_assets.core.turns import turns_in
from meetmix_assets.evaluation.facts import extract_facts
from meetmix_assets.evaluation.judge import Case, ChatJudge
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import Answer, Request
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.llm.window import Window
from meetmix_assets.study.metrics import JUDGED_METRICS
from meetmix_assets.study.settings import JudgeSettings, Tokens

MEETINGS, SYSTEMS = 20, 10


class TokenCounter:
    def __init__(self, encoder: ChatEncoder) -> None:
        self._encoder = encoder
        self.used: Counter[str] = Counter()

    def answer(self, requests: Sequence[Request], label: str) -> list[Answer]:
        prompts = [request.chat[0]["content"] for request in requests]
        template = len(self._encoder.encode_prompt([{"role": "user", "content": ""}]))
        self.used.update(calls=len(prompts), tokens=sum(self._encoder.count_tokens(prompts)) + template * len(prompts))
        return [Answer(json.dumps(self._reply(r, p)), 0, 0, "stop") for r, p in zip(requests, prompts, strict=True)]

    def _reply(self, request: Request, prompt: str) -> dict[str, object]:
        wanted = (request.schema or {})["properties"]
        if "facts" not in wanted:
            return dict.fromkeys(wanted, "yes")
        minutes = re.sub(r"\s+", " ", prompt.partition("Minutes:\n")[2].rpartition("\n\nAnswer")[0])
        sentences = [sentence[:400] for sentence in split_sentences(minutes) if has_words(sentence)]
        return {"facts": sentences[: wanted["facts"]["maxItems"] - 1]}


def judge_all(encoder: ChatEncoder, facts_per_call: int, shares_references: bool) -> tuple[Counter[str], list[object]]:
    """Judge every system, and return the usage counts and each fact that was checked."""
    counter, meetings, prompt = TokenCounter(encoder), real_meetings(MEETINGS), load_prompt("facts")
    window, references = Window(encoder, load_prompt("summary"), Tokens().window), list(map(reference_of, meetings))
    transcripts = [window.fit_prompt(meeting.transcript).transcript for meeting in meetings]
    checked: list[object] = []
    for system in range(SYSTEMS):
        if system == 0 or not shares_references:
            reference_facts = extract_facts(counter, prompt, references, JudgeSettings().max_new_tokens)
        minutes = [extract(meeting, system) for meeting in meetings]
        minutes_facts = extract_facts(counter, prompt, minutes, JudgeSettings().max_new_tokens)
        cases = list(map(Case, map(turns_in, transcripts), references, reference_facts, minutes, minutes_facts))
        for dimension in JUDGED_METRICS:
            judged = ChatJudge(counter, load_prompt, 0, facts_per_call).judge(dimension, cases)
            checked += [fact for judgement in judged for fact, _ in judgement.verdicts]
    return counter.used, checked


def main() -> None:
    options, encoder = options_parser(__doc__, rounds=None).parse_args(), ChatEncoder.load(from_hub(SMALL_MODEL))
    ours, our_facts = judge_all(encoder, JudgeSettings().facts_per_call, shares_references=True)
    peer, peers_facts = judge_all(encoder, 1, shares_references=False)
    require(our_facts == peers_facts, "the facts checked")
    ratio = round(peer["tokens"] / ours["tokens"], 2)
    show({"ratio": ratio, "ours": ours, "peer": peer, "facts": len(our_facts), "meetings": MEETINGS}, options)


if __name__ == "__main__":
    main()
