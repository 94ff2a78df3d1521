"""The materializations that Dagster's history shows."""

import dagster as dg

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.defs.names import Names
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY

DATA_VERSION = "dagster/data_version"

_EVENTS_AT_ONCE = 500


def partition_key_of(partition: Partition) -> str | None:
    return partition.key if STEPS[partition.asset].is_partitioned else None


class History:
    """Remembers what it has read, so that it reads only the events that are new."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.newest: dict[Partition, dg.EventLogRecord] = {}
        self._read_up_to: dict[str, int] = {}

    def catch_up(self, instance: dg.DagsterInstance, asset: str) -> None:
        key = self.names.key(asset)
        if not instance.has_asset_key(key):  # It was never built, or a user has wiped it.
            self.forget(asset)
        has_more = True
        while has_more:
            wanted = dg.AssetRecordsFilter(key, after_storage_id=self._read_up_to.get(asset))
            found = instance.fetch_materializations(wanted, _EVENTS_AT_ONCE, ascending=True)
            for record in found.records:
                self.newest[Partition(asset, record.partition_key or WHOLE_STUDY)] = record
                self._read_up_to[asset] = record.storage_id
            has_more = found.has_more

    def forget(self, asset: str) -> None:
        self.newest = {partition: record for partition, record in self.newest.items() if partition.asset != asset}
        self._read_up_to.pop(asset, None)

    def position_of(self, partition: Partition) -> int:
        return self.newest[partition].storage_id if partition in self.newest else 0

    def version_of(self, partition: Partition) -> str | None:
        event = self.newest[partition].asset_materialization if partition in self.newest else None
        return (event.tags or {}).get(DATA_VERSION) if event else None
