"""What is replaced once the names are known, and by what. The recogniser here knows only the names that it is given."""

import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.core.turns import turns_in
from meetmix_assets.meetings.audit.sketches import resemble_any, sketch_of
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.meetings.redaction.contacts import contacts_in
from meetmix_assets.meetings.redaction.ids import with_harmless_ids
from meetmix_assets.meetings.redaction.lexicon import WORD, kind_of_given_name
from meetmix_assets.meetings.redaction.people import name_in_label
from meetmix_assets.meetings.redaction.recogniser import CachedRecogniser, MarkedText, Text
from meetmix_assets.meetings.redaction.redactor import redact, redact_minutes


class Knowing:
    def __init__(self, *names):
        self.identity, self._names, self.groups_read = str(names), names, 0

    def reads(self, language):
        return True

    def name_starts(self, groups):
        for group in groups:
            self.groups_read += 1
            yield [{word.start() for word in WORD.finditer(text) if word[0] in self._names} for text, _ in group]


def meeting(transcript, minutes="They met.", name="m1", **fields):
    return Meeting(name, "test", turns_in(transcript), {"1": minutes}, **fields)


def redacted(transcript, minutes="They met.", knowing=(), **fields):
    with tempfile.TemporaryDirectory() as folder:
        [found] = redact(
            [meeting(transcript, minutes, **fields)], CachedRecogniser(Knowing(*knowing), Path(folder, "c"))
        )
    return found


def vendors(minutes, of, tmp_path, knowing=()):
    return redact_minutes([Text(minutes, "en")], [of], CachedRecogniser(Knowing(*knowing), tmp_path / "c"))[0]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Priya Shah will send it.", "{given} {family} will send it."),
        ("Ms Shah's budget", "Ms {family}'s budget"),
        ("Ms. SHAH agreed with priya.", "Ms. {FAMILY} agreed with {lower}."),
        ("Shah, Priya", "{family}, {given}"),
        ("P. Shah and Priya S. spoke.", "{g}. {family} and {given} {f}. spoke."),
        ("| Send the report | PS | Friday |", "| Send the report | {g}{f} | Friday |"),
        ("**Priya**-led, cc @PriyaShah", "**{given}**-led, cc @{given}{family}"),
        ("Príya Shah", "{given} {family}"),
        ("The Shahs of a parish", "The {family}s of a parish"),
    ],
)
def test_every_form_of_a_speakers_name_gets_the_same_stand_in(written, expected):
    found = redacted("Priya Shah: Good morning.", written).meeting
    given, family = found.turns[0].speaker.split()
    assert {given, family}.isdisjoint({"Priya", "Shah"})
    forms = {"FAMILY": family.upper(), "lower": given.lower(), "g": given[0], "f": family[0]}
    assert found.references["1"] == expected.format(given=given, family=family, **forms)


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("Shah, Priya (Acme)", "priya shah"),
        ("Dr. Priya Shah | Sales", "priya shah"),
        ("Priya Shah, Director", "priya shah"),
        ("Priya's iPhone", "priya"),
        ("priya.shah@acme.com", "priya shah"),
        ("Priya 2", "priya"),
        ("jsmith42", "jsmith"),
        ("van der Berg, Jan", "jan berg"),
        ("Boardroom (Hope Park)", "hope park"),
        ("Speaker 2 - Grant Hill", "grant hill"),
        *((remark, "") for remark in ("Speaker 2 (remote)", "Chair (she/her)", "Room 4 (New York)")),
        *((numbered, "") for numbered in ("Sprecher 1", "Locuteur 2", "channel0", "spkr01", "Track 3")),
        ("MR. O'BRIEN", "obrien"),
        ("Ludwig van Beethoven", "ludwig beethoven"),
        ("Will Young", "will young"),
        ("BOB", "bob"),
        ("Okonkwo", "okonkwo"),
        ("Li Na", "li na"),
        ("Иван Петров", "иван петров"),
        ("田中太郎", "田中太郎"),
        *((role, "") for role in ("Speaker 1", "SPEAKER_00", "PM", "A", "Project Manager", "me003", "PERSON6")),
        *((role, "") for role in ("The Chair", "Madam Chair", "Conference Room B", "Interviewer", "Finance")),
    ],
)
def test_a_label_gives_a_name_only_if_it_has_one(label, name):
    assert name_in_label(label) == name.split()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Will you check the price? We will.", "Will you check the price? We will."),
        ("Will to check. Ask Will, or Mr Price.", "{will} to check. Ask {will}, or Mr {price}."),
        ("Price is the problem.", "Price is the problem."),
        ("- Price to check.\n| Check | Price |", "- {price} to check.\n| Check | {price} |"),
        ("May will report on 5 May, or in May.", "{may} will report on 5 May, or in May."),
        ("ask will price", "ask {lower}"),
    ],
)
def test_a_name_that_is_also_a_word_stays_where_it_is_the_word(written, expected):
    found = redacted("Will Price: Hello.\nMay: Hello.", written).meeting
    (will, price), may = found.turns[0].speaker.split(), found.turns[1].speaker
    assert found.references["1"] == expected.format(will=will, price=price, may=may, lower=f"{will} {price}".lower())


def test_a_word_in_lower_case_stays_although_a_speaker_has_it_as_a_name():
    assert redacted("Said Weeks: As I said, two weeks.").meeting.turns[0].text == "As I said, two weeks."


def test_a_title_shows_a_name_that_the_recogniser_missed():
    said = redacted("A: Dr Okoro and Mr. Stone waited 20 ms longer, Madam Chair.").meeting.transcript
    assert re.fullmatch(r"A: Dr (?!Okoro)\w+ and Mr\. (?!Stone)\w+ waited 20 ms longer, Madam Chair\.", said)


@pytest.mark.parametrize(("name", "nickname"), [("Robert", "Bob"), ("Priya", "Pri")])
def test_a_nickname_shares_the_speakers_stand_in(name, nickname):
    found = redacted(f"{name} Okafor: Hello.\nA: Thanks, {nickname}.", knowing=[nickname]).meeting
    assert found.turns[1].text == f"Thanks, {found.turns[0].speaker.split()[0]}."


@pytest.mark.parametrize(
    "transcript", ["Robert Okafor: Hello.\nBob: Hello.", "Robert Okafor: Ask Bob Lindqvist.", "Robert: Bob and Robert."]
)
def test_two_people_with_related_names_stay_apart(transcript):
    names = redacted(transcript, knowing=["Bob", "Lindqvist"]).stand_ins.names
    assert names["bob"] != names["robert"]


def test_a_stand_in_fits_the_pronouns():
    names = redacted("Maria Okafor: Hello.\nDavid Lindqvist: Hello.\nXolt Banda: Hello, says Ms Banda.").stand_ins.names
    assert [kind_of_given_name(names[key].lower()) for key in ("maria", "david", "xolt")] == [
        "female",
        "male",
        "female",
    ]


def test_a_stand_in_does_not_depend_on_the_name_that_it_replaces():
    said = "{0}: I am {0}, and we are late.\nB: Ask Mr {1}."
    first, second = redacted(said.format("Maria Okafor", "Banda")), redacted(said.format("Olga Weiss", "Lindqvist"))
    assert first.meeting.transcript == second.meeting.transcript


def test_another_meeting_has_other_stand_ins():
    assert len({redacted(f"Maria Okafor: It is {day}.").meeting.turns[0].speaker for day in ("late", "early")}) == 2


def test_a_new_name_in_the_minutes_leaves_the_transcript_as_it_was():
    first, second = (redacted("Maria Okafor: Ask Mr Banda.", text) for text in ("They met.", "Dr Weiss was absent."))
    assert first.meeting.transcript == second.meeting.transcript


def test_a_roll_call_of_more_people_than_there_are_stand_ins_keeps_them_apart():
    labels = [f"Zq{a}{b}" for a in "abcdefghijklmnopqrstuvwxyz" for b in "abcdefghijklmno"]
    found = redacted("\n".join(f"{label}: Present." for label in labels)).meeting
    assert len({turn.speaker for turn in found.turns} - set(labels)) == len(labels)


def test_a_name_is_found_in_text_without_spaces():
    found = redacted(
        "田中太郎：おはようございます。\n佐藤：田中さんが送ります。", knowing=["田", "中"], language="ja"
    ).meeting
    assert found.turns[1].text == f"{found.turns[0].speaker}さんが送ります。"


def test_a_tables_other_columns_are_redacted():
    found = redacted(
        "Priya Shah: Hello.", attributes={"host": "Priya Shah", "n": 3, "cc": ["pshah@acme.com", 1]}
    ).meeting
    given, family = found.turns[0].speaker.split()
    assert (found.attributes["host"], found.attributes["n"]) == (f"{given} {family}", 3)
    assert re.fullmatch(r"[a-z.]+@example\.com", found.attributes["cc"][0])


@pytest.mark.parametrize(
    "contact",
    [
        "priya.shah+x@mail.acme.co.uk",
        "o'brien@acme.com",
        "priya dot shah at acme dot com",
        "+44 20 7946 0958",
        "+1 (415) 867-5309",
        "(415) 867-5309",
        "415.867.5309",
        "07700 900123",
        "020 7946 0958",
        "+919876543210",
        "+44 (0)20 7946 0958",
        "06.12.34.56.78",
        "oh seven seven double oh nine oh oh one two three",
    ],
)
def test_an_address_or_a_number_is_found_whole(contact):
    text = f"It is {contact}, I think (or {contact})."
    assert [text[found.start : found.end] for found in contacts_in(text)] == [contact, contact]


def test_a_column_of_phone_numbers_is_emptied():
    assert redacted("A: Hello.", attributes={"phone": 4158675309, "n": 3}).meeting.attributes == {"phone": None, "n": 3}


def test_a_number_is_found_beside_another_figure():
    assert [found.key for found in contacts_in("3. 415-867-5309 24 hours, 020 7946 0958. 12 came.")] == [
        "8675309",
        "9460958",
    ]


def test_a_local_number_is_known_by_the_words_before_it():
    assert [len(contacts_in(f"{words} 867-5309.")) for words in ("Call me on", "Order")] == [1, 0]


@pytest.mark.parametrize(
    "figure",
    [
        *("2026-03-03", "01.02.2026 10:30", "03/04/2026", "2025-2026", "09.30-10.45", "00:01:02.500", "12 500 000"),
        *("$1,250,000.00", "+1 250 000 000", "0.0123456789", "192.168.0.1", "INV0012345678", "look at acme.com"),
    ],
)
def test_a_date_or_an_amount_is_no_phone_number(figure):
    assert contacts_in(f"The call is about {figure}.") == []


def test_one_number_has_one_stand_in_however_it_is_written():
    found = redacted("A: It is 020 7946 0958, and not 020 7946 0111.", "Ring +44 20 7946 0958.").meeting
    first, second = re.findall(r"\d{3}-555-\d{4}", found.transcript)
    assert (found.references["1"], first != second) == (f"Ring {first}.", True)


_NAMES = st.sampled_from(["Priya Shah", "José Núñez", "Will Price", "Siobhan O'Brien", "Anne-Marie McDonald", "Okafor"])
_PIECES = st.one_of(_NAMES, st.sampled_from(["will send it", "at jo@acme.com", "on +44 20 7946 0958", "by May 5", "?"]))


@given(st.lists(st.tuples(_NAMES, st.lists(_PIECES, min_size=1, max_size=4)), min_size=1, max_size=4))
def test_restoring_undoes_replacing(turns):
    found = redacted("\n".join(f"{speaker}: So, {', '.join(said)}." for speaker, said in turns))
    assert all(before != after.speaker for (before, _), after in zip(turns, found.meeting.turns, strict=True))
    assert found.stand_ins.restoring.apply(MarkedText(found.meeting.transcript)) == found.original.transcript


def test_minutes_made_elsewhere_get_their_meetings_stand_ins(tmp_path):
    found = redacted("Priya Shah: Hello.\nTom Weiss: Hello.", "Tom to ask Ms Shah.")
    assert vendors("Tom to ask Ms Shah.", found, tmp_path) == found.meeting.references["1"]


def test_minutes_written_from_the_redacted_transcript_stay_as_they_are(tmp_path):
    found = redacted("Priya Shah: Hello.", "Priya Shah is at priya@acme.com or 020 7946 0958.")
    minutes = found.meeting.references["1"]
    assert vendors(minutes, found, tmp_path, knowing=found.stand_ins.names.values()) == minutes


def test_a_person_whom_only_those_minutes_name_gets_a_new_stand_in(tmp_path):
    found = redacted("Priya Shah: Hello.")
    owner = vendors("Olga will send it.", found, tmp_path, knowing=["Olga"]).split()[0]
    assert owner not in ("Olga", *found.stand_ins.names.values())


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("2026-03-03 budget review", "2026-03-03 budget review"),
        ("standup-07", "standup-07"),
        ("2026-03-03 Priya Qwerz review", "2026-03-03-review-[0-9a-f]{6}"),
        ("callWithPriyaShah", "meeting-[0-9a-f]{6}"),
        ("pshah_1on1", "1-on-1-[0-9a-f]{6}"),
        ("interview-olga", "interview-[0-9a-f]{6}"),
        ("call_+14158675309", "call-[0-9a-f]{6}"),
    ],
)
def test_an_id_is_replaced_if_it_names_someone(name, stored):
    [found] = with_harmless_ids([redacted("Priya Shah: Hello.", name=name)])
    assert re.fullmatch(stored, found.id)


def test_a_series_that_is_named_after_a_person_stays_one_series():
    said = {
        "a": ("Xolt", "Xolt: One."),
        "b": ("Xolt", "A: Two."),
        "c": ("Olga", "A: Three."),
        "d": ("design", "A: Four."),
    }
    corpus = [redacted(text, name=name, group_id=series) for name, (series, text) in said.items()]
    assert [found.group_id for found in with_harmless_ids(corpus)] == ["that of a", "that of a", "that of c", "design"]


def test_copies_of_a_meeting_keep_different_ids():
    corpus = [redacted("A: Hello.", name=name) for name in ("olga", "maria")]
    assert len({found.id for found in with_harmless_ids(corpus)}) == 2


def test_a_name_that_stays_is_listed_as_left_over():
    assert redacted("Priya Shah: Ask Olga about Иван and the Budget.").left_over == {"Olga": 1, "Иван": 1}


def test_an_export_of_real_names_knows_its_meeting_again_with_stand_ins():
    turns = (
        f"Priya Shah: Item {n} took {n + 3} days, since room {n * 7} was shut until week {n * 3}." for n in range(20)
    )
    found = redacted("\n".join(f"{turn} Ask Priya." if n % 3 == 0 else turn for n, turn in enumerate(turns)))
    assert list(resemble_any([found.meeting.transcript], [sketch_of(found.original.transcript)])) == [True]


def test_a_meeting_is_recognised_only_once(tmp_path):
    recogniser, old, new = Knowing("Olga"), meeting("A: Ask Olga."), meeting("A: Thank Olga.")
    [first] = redact([old], CachedRecogniser(recogniser, tmp_path / "cache"))
    again, _ = redact([old, new], CachedRecogniser(recogniser, tmp_path / "cache"))
    assert (again.meeting, recogniser.groups_read) == (first.meeting, 2)


def test_a_damaged_cache_is_not_believed(tmp_path):
    cached, meetings = CachedRecogniser(Knowing("Olga"), tmp_path / "cache"), [meeting("A: Ask Olga.")]
    [first] = redact(meetings, cached)
    for damage in (lambda data: data.replace(b"[[2]", b"[[1]"), lambda _: b"no database" * 100):
        (tmp_path / "cache").write_bytes(damage((tmp_path / "cache").read_bytes()))
        assert next(redact(meetings, cached)).meeting == first.meeting


def test_a_callers_number_is_replaced_as_a_label_and_where_it_is_said():
    found = redacted("14155552671: Hello.\nA: Who is 415-555-2671?").meeting
    assert "2671" not in found.transcript
    assert found.turns[1].text == f"Who is {found.turns[0].speaker}?"


def test_names_in_other_columns_and_in_capitals_are_listed_as_left_over():
    assert redacted("A: Hello.", "Present: GARCIA M.", attributes={"note": "Olga"}).left_over.keys() == {
        "GARCIA",
        "Olga",
    }


@pytest.mark.parametrize(
    ("said", "gone"),
    [
        ("See linkedin.com/in/thandiwe-mbeki.", "mbeki"),
        ("Ask @kmbeki or @channel.", "mbeki"),
        ("Write to wason [at] zentrix [dot] com.", "zentrix"),
        ("電話は０９０－１２３４－５６７８です", "５６７８"),
        ("Ich frage Herrn Schimmelpfennig.", "Schimmelpfennig"),
    ],
)
def test_what_its_form_gives_away_is_replaced_without_a_recogniser(said, gone):
    assert gone not in redacted(f"A: {said}").meeting.transcript


def test_a_column_of_people_is_read_as_labels_are():
    attributes = redacted(
        "A: Hello.", attributes={"venue": "Hyde", "attendees": ["Ng|Park", "Finance"]}
    ).meeting.attributes
    assert re.fullmatch(r"(?!Ng)\w+\|(?!Park)\w+", attributes["attendees"][0])
    assert (attributes["venue"], attributes["attendees"][1]) == ("Hyde", "Finance")


def test_initials_that_someone_is_called_by_are_replaced_in_the_minutes_too():
    found = redacted("Sarah Kim: Please check.\nA: I will do that, SK.", "SK checks.").meeting
    initials = "".join(name[0] for name in found.turns[0].speaker.split())
    assert (found.turns[1].text, found.references["1"]) == (f"I will do that, {initials}.", f"{initials} checks.")


def test_a_login_or_a_plural_that_the_recogniser_marks_is_still_the_same_person():
    found = redacted("Priya Shah: Hello.", "The Shahs, pshah", knowing=["Shahs", "pshah"]).meeting
    given, family = found.turns[0].speaker.split()
    assert found.references["1"] == f"The {family}s, {(given[0] + family).lower()}"


@pytest.mark.parametrize(
    ("transcript", "language", "left"),
    [
        ("A: Thanks Shiv. Not yet, Minjun.", "en", {"Shiv", "Minjun"}),
        ("A: Yes, that's t a k a h a s h i.", "en", {"t a k a h a s h i"}),
        ("Иван Петров: Это от Ивана Петрова.\nОльга: Дайте Ольге.", "ru", {"Ивана", "Петрова", "Ольге"}),
    ],
)
def test_a_name_that_is_called_out_spelt_or_inflected_is_listed_as_left_over(transcript, language, left):
    assert redacted(transcript, language=language).left_over.keys() == left
