import pytest

from meetmix_assets.report.markup import marked


@pytest.mark.parametrize(
    ("before", "source", "passage"),
    [
        ("Tea was served. ", "Bo will order tyres.", "Bo will order tyres."),
        ("## Next\n### Bo\n- Book the hall\n", "- Order tyres", "Next: Bo: Order tyres."),
        ("| Task | Owner |\n|-|-|\n", "| Order new tyres | Bo |", "Task: Order new tyres. Owner: Bo."),
        ("Tea was served.\n", "**Bo** will order tyres.", "Bo will order tyres."),
    ],
)
def test_the_source_of_a_statement_is_marked(before, source, passage):
    assert marked(before + source, [passage]) == f"{before}<mark>{source}</mark>"
