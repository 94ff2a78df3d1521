import polars as pl
import pytest

from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.study.metrics import NOT_SAMPLED


@pytest.mark.parametrize(("metric", "represented"), [("completeness", 8), ("faithfulness", 40)])
def test_a_judged_sample_stands_for_unlabelled_meetings_only_where_no_reference_is_needed(metric, represented):
    """Of 40 meetings, 8 have a reference, and 4 of those are judged."""
    rows = pl.DataFrame(
        {"system": "a", "metric": metric, "domain": "calls", "meeting_id": f"{n:02}"}
        | ({"score": 0.5, "caveat": None} if n < 4 else {"score": None, "caveat": NOT_SAMPLED})
        for n in range(40)
    )
    board = Scoreboard.of([rows], {}, {("calls", f"{n:02}") for n in range(8, 40)})
    assert board.represented(metric, board.meetings_for(metric)).tolist() == [represented]
