import multiprocessing
from concurrent.futures import ProcessPoolExecutor, wait

import duckdb
import pytest

from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.materializing import materialize
from meetmix_assets.store.outputs import Partition

WRITERS = 8
WHOLENESS = """
SELECT system, (SELECT count(*) FROM meeting_scores m WHERE m.system = s.system),
       (SELECT count(*) FROM scores m WHERE m.system = s.system), status
FROM systems s WHERE kind = 'external'
"""


def publish(workspace, key, together):
    together.wait(timeout=300)
    outcome = materialize(workspace, Partition("metric_scores", key))
    refresh_database(workspace)
    return outcome.reused


def read(file):
    with duckdb.connect(file, read_only=True) as database:
        return database.execute(WHOLENESS).fetchall()


@pytest.mark.services
def test_eight_publish_at_once_past_an_open_writer_and_no_reader_sees_half_a_partition(built):
    for number in range(WRITERS):
        built.add_external(lambda row, number=number: row["source"][: 50 + number], name=f"e{number}")
    built.build(until="predictions")
    workspace, spawn = built.workspace, multiprocessing.get_context("spawn")
    link, seen = workspace.folder.database, set()
    first = link.resolve()
    with (
        duckdb.connect(link) as held,
        spawn.Manager() as manager,
        ProcessPoolExecutor(WRITERS, spawn) as pool,
    ):
        held.execute("CREATE TABLE mine AS SELECT 42")
        together = manager.Barrier(WRITERS)
        writers = [pool.submit(publish, workspace, f"external_e{number}", together) for number in range(WRITERS)]
        while wait(writers, timeout=0.02).not_done:
            if link.resolve() != first:
                seen |= {row[1:] for row in read(link)}
        assert [writer.result() for writer in writers] == [False] * WRITERS
        assert held.execute("SELECT (FROM mine), (SELECT count(DISTINCT system) FROM scores)").fetchall() == [(42, 2)]
    whole = (4 * 4, 4 * 4, "current")
    assert seen <= {(0, 0, "missing"), whole}
    assert [row[1:] for row in read(link)] == [whole] * WRITERS
