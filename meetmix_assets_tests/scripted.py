"""An engine that answers from a script, for answers that a real model will not give on demand."""

import json
import re

from meetmix_assets.llm.engine import Answer

CUT = Answer('{"facts": ["The answer stops he', 10, 10, "length")
_TASK = re.compile(r"\b(?:will|is to|has to|was asked to)\b")
_SETTLED = re.compile(r"approved|rejected|adopt|voted|decided|turned down|accepted")


class ScriptedEngine:
    def __init__(self, script, name="scripted"):
        """`script` goes from a prompt's text to an Answer, a string, or anything that JSON can hold."""
        self._script = script
        self.identity = {"engine": name, "precision": "none"}
        self.prompts = []

    def answer(self, requests, label):
        return [self._answer(request) for request in requests]

    def generate(self, requests):
        for position, request in enumerate(requests):
            yield {position: self._answer(request)}

    def close(self):
        pass

    def _answer(self, request):
        self.prompts.append(request.chat[-1]["content"])
        said = self._script(self.prompts[-1])
        if isinstance(said, Answer):
            return said
        return Answer(said if isinstance(said, str) else json.dumps(said), 10, 10, "stop")


def listed_facts(prompt):
    return dict(re.findall(r"^(\d+)\. (.*)$", prompt.rpartition("Facts:\n")[2], re.MULTILINE))


def literal_judge(prompt):
    """Takes each sentence for a fact, and accepts a fact that stands word for word in the material."""
    if prompt.startswith("List the atomic facts"):
        minutes = prompt.partition("Minutes:\n")[2].rpartition("\n\nAnswer in JSON")[0]
        return {"facts": re.split(r"(?<=\.)\s+", minutes)}
    material, facts = prompt.rpartition("Facts:\n")[0], listed_facts(prompt)
    if "What kind is each fact" in prompt:
        return {
            n: "action" if _TASK.search(f) else "decision" if _SETTLED.search(f) else "other" for n, f in facts.items()
        }
    if "state a figure" in prompt:
        return {number: "yes" if re.search(r"\d", fact) else "no" for number, fact in facts.items()}
    if "contradict each fact" in prompt:  # The minutes have all but one word of the fact.
        said = set(material.split())
        return {number: "yes" if len(set(fact.split()) - said) == 1 else "no" for number, fact in facts.items()}
    return {number: "yes" if fact in material else "no" for number, fact in facts.items()}
