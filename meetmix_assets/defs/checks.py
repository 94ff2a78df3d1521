"""The results of an output's checks, in Dagster's terms."""

from dataclasses import dataclass
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from meetmix_assets.assets.step import Step
from meetmix_assets.defs.history import partition_key_of
from meetmix_assets.defs.names import Names
from meetmix_assets.store.outputs import Finding, Output, Partition

UP_TO_DATE = "up_to_date"
"""The check that every asset has. Dagster cannot mark a partition as outdated, so this check fails in its place."""

# Dagster needs a result for every check, and has none for "unknown". A pass would claim what nobody has looked at.
_NOT_CHECKED = Finding(False, "Not checked: this output is older than the check.")
_CURRENT = Finding(True, "The output matches the study's settings and inputs.")


@dataclass(frozen=True)
class CheckResult:
    name: str
    finding: Finding
    severity: str

    @property
    def fields(self) -> dict[str, Any]:
        """Dagster has no level below a warning, so the metadata says which checks are only notes."""
        return {
            "check_name": self.name,
            "passed": self.finding.passed,
            "description": self.finding.message,
            "severity": dg.AssetCheckSeverity.ERROR if self.severity == "error" else dg.AssetCheckSeverity.WARN,
            "metadata": {} if self.finding.passed else {"severity": self.severity},
        }

    def evaluation(
        self, names: Names, partition: Partition, target: dg.EventLogRecord | None
    ) -> dg.AssetCheckEvaluation:
        """Dagster shows a partition's result only if it points at the partition's newest materialization."""
        return dg.AssetCheckEvaluation(
            names.key(partition.asset),
            blocking=self.name == UP_TO_DATE,
            partition=partition_key_of(partition),
            target_materialization_data=AssetCheckEvaluationTargetMaterializationData(
                storage_id=target.storage_id, run_id=target.run_id, timestamp=target.timestamp
            )
            if target
            else None,
            **self.fields,
        )


def check_descriptions(step: Step) -> dict[str, str]:
    declared = {name: check.description for name, check in step.checks.items()}
    return {UP_TO_DATE: "The output is not outdated or damaged. If it is, the message says why.", **declared}


def check_results(step: Step, current: Output) -> list[CheckResult]:
    findings = current.manifest.findings
    stored = [
        CheckResult(name, findings[name], check.severity)
        if name in findings
        else CheckResult(name, _NOT_CHECKED, "note")
        for name, check in step.checks.items()
    ]
    return [CheckResult(UP_TO_DATE, _CURRENT, "error"), *stored]
