"""What the engine tells whoever runs it. Progress goes to the log."""

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.engine.materializing import Outcome
from meetmix_assets.store.outputs import Partition


class Listener:
    """Override what you want to hear of. Each method is called in the thread that runs the engine."""

    def started(self, partition: Partition) -> None:
        """The partition is not current, and its upstreams are."""

    def materialized(self, workspace: Workspace, partition: Partition, outcome: Outcome) -> None:
        """`workspace` has the automatic seeds that the run has added so far."""
