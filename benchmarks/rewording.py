"""Rewords minutes by fixed rules, and keeps their meaning. The table of synonyms is model-written."""

import re

from meetmix_assets.core.language import split_sentences

_TABLE = """
will not=won't, will feature=will have, will include=will have, will have a=will come with a,
will use=will make use of, will work on=will take care of, will prepare=will put together,
will present=will show, will be=shall be, will=shall, should=ought to, the group=the team,
the team=the group, decided to=chose to, decided that=agreed that, decided on=settled on, discussed=talked about,
talked about=discussed, presented=showed, opened=started, remote control=remote, remote=remote control,
device=product, product=device, prototype=mock-up, buttons=keys, button=key, case=housing, casing=housing,
screen=display, speech recognition=voice recognition, voice recognition=speech recognition, colours=shades,
made of=built from, features=functions, functions=features, cost=expense, price=retail price, research=look into,
questionnaire=survey, fill out=complete, evaluation=assessment, participants=attendees, instructed=asked,
next meeting=following meeting, also=in addition, about=roughly, approved=signed off on, approves=signs off on,
approve=sign off on, amending=changing, amendment=change, recommendation to=proposal to, request=ask,
authorize=allow, authorizing=allowing, execute=sign, contract=agreement,
a bill for an ordinance=a draft ordinance, concerning=about, relating to=about, adjacent to=next to,
portion=part, revise=update, receive and file=accept and record, in an amount not to exceed=for at most,
meeting=session
"""
_SYNONYMS = dict(pair.strip().split("=") for pair in _TABLE.split(","))
_SYNONYM = re.compile(rf"\b(?:{'|'.join(sorted(_SYNONYMS, key=len, reverse=True))})\b", re.IGNORECASE)
_NUMBERS = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_SPELLINGS = {word: str(n) for n, word in enumerate(_NUMBERS, start=2)} | {"twenty five": "25", "fifty": "50"}
_SPELLINGS |= {digits: word for word, digits in _SPELLINGS.items()}
_NUMBER = re.compile(rf"(?<= )(?:{'|'.join(_SPELLINGS)})(?= [a-zA-Z])")


def reworded(minutes: str) -> str:
    """Swap in synonyms, spell numbers and dates another way, and reverse the order of each paragraph's sentences."""
    lines = (" ".join(_sentence(each.strip()) for each in split_sentences(line)[::-1]) for line in minutes.split("\n"))
    return "\n".join(lines)


def _sentence(sentence: str) -> str:
    text = _SYNONYM.sub(lambda found: _SYNONYMS[found[0].lower()], sentence)
    text = _NUMBER.sub(lambda found: _SPELLINGS[found[0]], text)
    text = re.sub(r"\b(\d\d?)-(\d\d?)-(\d\d)\b", lambda d: f"{d[2]} {_MONTHS[int(d[1]) - 1]} 20{d[3]}", text)
    text = re.sub(r"\$([\d,.]*\d)", r"\1 dollars", text)
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", ":")) or not text else ".")
