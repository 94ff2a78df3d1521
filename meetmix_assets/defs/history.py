"""What Dagster's history shows for each partition, read through its public API."""

from dataclasses import dataclass

import dagster as dg

from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY

DATA_VERSION = "dagster/data_version"

_EVENTS_AT_ONCE = 500


@dataclass(frozen=True)
class Shown:
    """A partition's newest materialization."""

    event: int
    """Its place in Dagster's history."""
    version: str | None
    timestamp: float


class History:
    """Remembers what it has read, so that each look reads only the events that are new."""

    def __init__(self) -> None:
        self.shown: dict[Partition, Shown] = {}
        self._read_up_to: dict[str, int] = {}

    def catch_up(self, instance: dg.DagsterInstance, asset: str) -> None:
        if not instance.has_asset_key(dg.AssetKey(asset)):  # It was never built, or a user has wiped it.
            self.shown = {partition: shown for partition, shown in self.shown.items() if partition.asset != asset}
        has_more = True
        while has_more:
            wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), after_storage_id=self._read_up_to.get(asset))
            found = instance.fetch_materializations(wanted, _EVENTS_AT_ONCE, ascending=True)
            for record in found.records:
                tags = record.asset_materialization.tags if record.asset_materialization else None
                shown = Shown(record.storage_id, (tags or {}).get(DATA_VERSION), record.timestamp)
                self.shown[Partition(asset, record.partition_key or WHOLE_STUDY)] = shown
                self._read_up_to[asset] = record.storage_id
            has_more = found.has_more

    def event_of(self, partition: Partition) -> int:
        return self.shown[partition].event if partition in self.shown else 0
