"""A lease ties a worker to its run. It is a folder with the order, the worker's log, and a lock that the run holds."""

import json
import logging
import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.engine.building import Order
from meetmix_assets.store.files import locked, locked_if_free, read_json, write_json
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study import Study
from meetmix_assets.study.settings import FOR_A_WORKER

WORKER_MODULE = "meetmix_assets.engine.executors.worker"


class _LevelAndText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps([record.levelno, super().format(record)])


@dataclass(frozen=True)
class Lease:
    folder: Path

    @property
    def lock(self) -> Path:
        return self.folder / "held.lock"

    @property
    def is_held(self) -> bool:
        if not self.lock.exists():
            return False
        with locked_if_free(self.lock) as free:
            return not free

    def write_order(self, order: Order) -> None:
        """Write the order with the settings that the run began with, since the study file may be edited meanwhile."""
        workspace, corpora = order.workspace, os.environ.get("MEETMIX_CORPORA")
        fields = {
            "origin": workspace.origin,
            "study": workspace.study.model_dump(mode="json", exclude_unset=True, context=FOR_A_WORKER),
            "recorded": workspace.study.recorded.model_dump(mode="json"),
            "root": str(workspace.folder.root),
            "corpora": str(Path(corpora).expanduser().absolute()) if corpora else "",
            "partition": order.partition,
            "fingerprint": order.fingerprint,
            "replaces": order.replaces,
            "followers": order.followers,
        }
        write_json(self.folder / "order.json", fields)
        # Reserve space for the worker's error message, in case the disk fills up.
        (self.folder / "problem.json").write_text(" " * 4096)

    def take_order(self) -> Order:
        fields = read_json(self.folder / "order.json")
        os.environ["MEETMIX_CORPORA"] = fields["corpora"]
        study = Study.model_validate(fields["study"], context={"folder": self.folder}).with_recorded(
            **fields["recorded"]
        )
        workspace = Workspace(fields["origin"], study, StudyFolder(Path(fields["root"])), fetched=None)
        return Order(
            workspace,
            Partition(*fields["partition"]),
            fields["fingerprint"],
            replaces=fields["replaces"],
            followers=[Partition(*follower) for follower in fields["followers"]],
        )

    def log_to_the_run(self) -> None:
        handler = logging.FileHandler(self.folder / "log.jsonl", encoding="utf-8")
        handler.setFormatter(_LevelAndText())
        log.handlers = [handler]

    def relay_log(self, partition: Partition, has_ended: threading.Event) -> None:
        """Repeat the worker's log in this process's. The file is opened anew each time, so that NFS shows its end."""
        position, is_last = 0, False
        while not is_last:
            is_last = has_ended.wait(0.2)
            with suppress(OSError, ValueError), (self.folder / "log.jsonl").open("rb") as file:
                file.seek(position)
                for line in file:
                    level, text = json.loads(line)
                    position += len(line)
                    log.log(level, f"{partition}: {text}")

    def report(self, problem: str, is_users_mistake: bool) -> None:
        with (self.folder / "problem.json").open("r+") as file:
            json.dump([problem, is_users_mistake], file)

    def raise_what_was_reported(self) -> None:
        if text := (self.folder / "problem.json").read_text().strip():
            problem, is_users_mistake = json.loads(text)
            raise MeetMixError(problem) if is_users_mistake else RuntimeError(f"The worker failed.\n{problem}")


@contextmanager
def leased(order: Order) -> Iterator[Lease]:
    leases = order.workspace.folder.lock(f"lease.{order.name}").with_suffix("")
    # Any existing lease was left by a killed run, because the caller holds the partition's lock.
    shutil.rmtree(leases, ignore_errors=True)
    lease = Lease(leases / uuid.uuid4().hex)
    has_ended = threading.Event()
    relay = threading.Thread(target=lease.relay_log, args=[order.partition, has_ended], daemon=True)
    relay.start()
    try:
        with locked(lease.lock):
            lease.write_order(order)
            yield lease
    finally:
        has_ended.set()
        relay.join()
        shutil.rmtree(leases, ignore_errors=True)
