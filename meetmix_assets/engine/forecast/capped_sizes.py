"""Sizes for a study that is only being considered, so that trying many of them reads the meetings once."""

from functools import cached_property

import polars as pl

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.store.outputs import Output, Partition


class CappedSizes(Sizes):
    """The meetings of `uncapped`, under the caps of this study's [sample]. Nothing counts as built."""

    def __init__(self, workspace: Workspace, uncapped: Sizes) -> None:
        super().__init__(workspace)
        self._uncapped = uncapped

    def current(self, partition: Partition) -> Output | None:
        return None

    def _used_meetings(self, domain: str) -> pl.DataFrame:
        sample = self.workspace.study.sample

        def kept(split: str, most: int | None) -> pl.DataFrame:
            rows = self._uncapped.meetings(domain, split)
            if most is None:
                return rows
            in_order = shuffled(rows["meeting_id"], "sample", sample.seed, domain)
            unlabelled = set(rows.filter("unlabelled")["meeting_id"])
            return rows.filter(pl.col("meeting_id").is_in(sorted(in_order, key=unlabelled.__contains__)[:most]))

        caps = {"train": None, "dev": sample.max_dev_meetings, "test": sample.max_test_meetings}
        return pl.concat(kept(split, most) for split, most in caps.items())

    @cached_property
    def _prompt_tokens(self) -> int:
        return self._uncapped._prompt_tokens
