"""The minutes are model-written."""

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.core.formats.office import word_text
from meetmix_assets.core.language import words_of
from meetmix_assets.evaluation.statements import Statement, statements_of

ROWS = ["Task: Mend the gate. Owner: Bram.", "Task: Call the bank. Owner: Émile."]


def facts_of(minutes):
    return list(map(str, statements_of(minutes)))


@pytest.mark.parametrize(
    ("minutes", "facts"),
    [
        ("It rains. We stop.", ["It rains.", "We stop."]),
        ("Problem: It is hot.\r\nDecision: Use wood.", ["Problem: It is hot.", "Decision: Use wood."]),
        ("Bram: Mend the gate. Call the bank.", ["Bram: Mend the gate.", "Bram: Call the bank."]),
        (
            "Report on the initiative by the Republic of Austria for adoption of a\nCouncil decision.\n\n6.10.",
            ["Report on the initiative by the Republic of Austria for adoption of a Council decision. 6.10."],
        ),
        ("#4512 was closed as fraud.", ["#4512 was closed as fraud."]),
        ("[PERSON1]: agreed", ["[PERSON1]: agreed"]),
        ("    The **roof** costs ~~90~~ [60](http://example.org) euros.", ["The roof costs 60 euros."]),
        ("-5 degrees is too cold.", ["-5 degrees is too cold."]),
        ("```markdown\n> - We stop here.\n```", ["We stop here."]),
        ("Revenue was 5*3 or 2*4.", ["Revenue was 5*3 or 2*4."]),
        ("The budget was approved.\nNext meeting: 5 May", ["The budget was approved.", "Next meeting: 5 May"]),
        ("We set the budget.\nRent: $500\nFood: $200", ["We set the budget.", "Rent: $500", "Food: $200"]),
        ("The hall was sold.\nThe vote was postponed.", ["The hall was sold.", "The vote was postponed."]),
        ("The hall was sold.\n\nActions:", ["The hall was sold."]),
        ("Hi " + "*" * 500 + "there" + "*" * 500, ["Hi there"]),
        ("We met.\nThe board rejected all of these plans:", ["We met.", "The board rejected all of these plans:"]),
        ("Decisions:", ["Decisions"]),
        (" \n- \n---", []),
    ],
)
def test_each_sentence_is_a_statement_without_its_markup(minutes, facts):
    assert facts_of(minutes) == facts


@pytest.mark.parametrize("marker", ["- ", "* ", "• ", "-", "– ", "1. ", "2) ", "a) ", "(b) ", "- [ ] ", "☐ ", "・"])
@pytest.mark.parametrize("heading", ["## Actions", "Actions:", "**Actions**", "Actions", "Actions\n======="])
def test_a_list_item_takes_its_heading(heading, marker):
    minutes = f"{heading}\n{marker}Mend the gate\n{marker}Call the bank"
    assert facts_of(minutes) == ["Actions:\nMend the gate", "Actions:\nCall the bank"]


@pytest.mark.parametrize(
    "minutes",
    [
        "## Next steps\n### Bram\n- Mend the gate\n### Émile\n- Call the bank",
        "Next steps\n- Bram\n  - Mend the gate\n- Émile\n  - Call the bank",
        "Next steps\n-Bram\n--Mend the gate\n-Émile\n--Call the bank",
        "Next steps:\n• Bram:\n\t• Mend the gate\n• Émile:\n\t• Call the bank",
    ],
)
def test_a_list_item_takes_its_parent(minutes):
    assert facts_of(minutes) == ["Next steps: Bram:\nMend the gate", "Next steps: Émile:\nCall the bank"]


@pytest.mark.parametrize("form", ["## {}", "1. {}", "II. {}", "**{}**", "{}:"])
def test_any_heading_ends_the_section_before_it(form):
    first, second = "Decisions", "Discussion of the spring sales"
    minutes = f"{form.format(first)}\nThe van was approved.\n{form.format(second)}\nSales were slow."
    assert statements_of(minutes) == [("The van was approved.", first), ("Sales were slow.", second)]


def test_a_letter_numbers_a_heading_only_in_a_series():
    assert facts_of("A. Sales\nThey rose.\nB. Costs\nThey fell.") == ["Sales:\nThey rose.", "Costs:\nThey fell."]
    assert facts_of("A. Ruiz will call the bank.") == ["A. Ruiz will call the bank."]


def test_a_date_after_a_bullet_is_no_second_marker():
    assert statements_of("- 5. Mai: Bram bucht den Saal", "de") == [Statement("5. Mai: Bram bucht den Saal")]


def test_the_title_of_a_list_ends_with_the_list():
    assert facts_of("Actions\n- Mend the gate\nWe closed at five.") == ["Actions:\nMend the gate", "We closed at five."]


@pytest.mark.parametrize(
    "line",
    ["Bram will hire a press by Friday", "**Decision: the budget is rejected**", "1. A budget of 400 euros was passed"],
)
def test_a_line_that_may_be_a_title_or_a_claim_is_a_fact_and_ends_the_section(line):
    _, claim, after = statements_of(f"Decisions\nThe van was approved.\n{line}\nSales were slow.")
    assert claim.text in line
    assert after == Statement("Sales were slow.")


def test_a_heading_with_nothing_under_it_is_checked():
    assert facts_of("## The budget was rejected\n## Sales\nThey rose.") == [
        "The budget was rejected",
        "Sales:\nThey rose.",
    ]


def test_a_long_lead_in_stays_with_its_items():
    lead = "After a long discussion of their costs and their risks in the coming year, the board rejected these plans:"
    assert facts_of(f"{lead}\n- Buy a van") == [f"{lead}\nBuy a van"]


def test_notes_without_full_stops_are_not_headings():
    notes = ["Budget approved", "Shipping costs rose", "Bram resigned", "Office closed"]
    assert facts_of("\n".join(notes)) == notes


@pytest.mark.parametrize(
    "table",
    [
        "| Task | Owner |\n|---|:-:|\n| Mend the gate | Bram |\n| Call the bank | Émile |",
        "**Task** | **Owner**\n--- | ---\nMend the gate | Bram\nCall the bank | Émile",
        "Task | Owner | Due\nMend the gate | Bram\nCall the bank | Émile",
        "Task\tOwner\nMend the gate\tBram\nCall the bank\tÉmile",
        "| # | Task | Owner |\n|-|-|-|\n| 1 | Mend the<br>gate | Bram |\n| 2 | Call the bank | Émile |",
    ],
)
def test_a_row_takes_its_column_headings(table):
    assert facts_of(table) == ROWS


@pytest.mark.parametrize("first", ["Date | 3 March", "Secretary | Bo Wen", "Bram | Hire a press"])
def test_a_table_without_a_header_loses_no_row(first):
    assert facts_of(f"{first}\nChair | Ana Ruiz") == [f"{first.replace(' |', ':')}.", "Chair: Ana Ruiz."]


@pytest.mark.parametrize(
    ("table", "last"),
    [
        ("| Qty | Item | Use |\n|-|-|-|\n| 12 | Chairs | Hall |", "Qty: 12. Item: Chairs. Use: Hall."),
        ("| Quarter | Sales | Costs |\n|-|-|-|\n| Q1 | 8 | 5 |", "Quarter: Q1. Sales: 8. Costs: 5."),
        ("| Task | Owner |\n|-|-|\n| Hire a press | Bram", "Task: Hire a press. Owner: Bram."),
        ("Owner\tTask\tDue\n\tBook the hall\tMay", "Task: Book the hall. Due: May."),
        ("Owner | Task | Due\n| Book the hall | May", "Task: Book the hall. Due: May."),
    ],
)
def test_each_cell_stays_in_its_column(table, last):
    assert facts_of(table) == [last]


def test_a_word_table_gives_the_statements_of_a_markdown_one(tmp_path):
    rows = [("Owner", "Task", "Due"), ("Bram", "Mend the gate.\nPaint it.", "May"), ("Émile", "Call the bank", "")]
    document = docx.Document()
    for row, texts in zip(document.add_table(3, 3).rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    document.save(tmp_path / "minutes.docx")
    assert facts_of(word_text("minutes.docx", (tmp_path / "minutes.docx").read_bytes(), as_shown=True)) == [
        "Owner: Bram. Task: Mend the gate. Paint it. Due: May.",
        "Owner: Émile. Task: Call the bank.",
    ]


@pytest.mark.parametrize(
    "rest",
    [
        "\nMoved: Okoro. Seconded: Wen.\nRESULT: DEFEATED 2-5",
        "\nCARRIED",
        " Iwu seconded.\nVote: 12 in favor, 30 opposed.\nThe motion did not carry.",
        "\nApproved unanimously.",
        "\n- Result: Rejected",
        "\n\n**Carried unanimously.**",
        " Wen seconded. The motion failed.",
        "\n- Ayes: 3\n- Nays: 6",
        "\nResultado: rechazada.",
        " Abgelehnt.",
    ],
)
def test_a_votes_result_stays_with_its_motion(rest):
    motion, later = facts_of(f"Okoro moved to raise the parking fee.{rest}\nWen moved to close the pool.")
    assert words_of(motion) == words_of(f"Okoro moved to raise the parking fee. {rest}")
    assert later == "Wen moved to close the pool."


@pytest.mark.parametrize("rest", ["\n  - Owner: Bram\n  - Due: 14 March", ". Owner: Bram. Due: 14 March."])
def test_an_owner_and_a_date_stay_with_their_task(rest):
    assert facts_of(f"- Mend the gate{rest}") == ["Mend the gate. Owner: Bram. Due: 14 March."]


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
@pytest.mark.parametrize("movers", ["Moved by Diaz, seconded by Kim.", "Proposed by A. Diaz and seconded by Cllr Kim."])
def test_the_movers_do_not_come_between_a_motion_and_its_result(gap, movers):
    assert facts_of(gap.join(["Motion: Sell the van.", movers, "FAILED"])) == [
        f"Motion: Sell the van. {movers} FAILED."
    ]


def test_deep_nesting_loses_nothing():
    minutes = "".join(f"{'  ' * depth}- Item {depth} was noted.\n" for depth in range(200)) + "- " * 500 + "The end."
    assert len(facts_of(minutes)) == 201


PIECES = [
    "\n",
    "\n",
    "\n\n",
    " ",
    "- ",
    "  - ",
    "1. ",
    "# ",
    " | ",
    "|---|\n",
    "**",
    ": ",
    "\t",
    "Carried",
    "Owner",
    "7",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.lists(st.sampled_from(PIECES), max_size=25))
def test_no_sentence_is_lost_whatever_is_around_it(before, after):
    facts = facts_of("".join([*before, "The old van was sold today.\n", *after]))
    assert any("old van was sold today" in fact for fact in facts)


@given(st.text(max_size=200))
def test_a_stored_fact_gives_its_statement_back(text):
    assert all(Statement.of(str(statement)) == statement for statement in statements_of(f"# Plan\n{text}"))
