"""The results of an output's checks, in Dagster's terms."""

from dataclasses import dataclass

import dagster as dg

from meetmix_assets.assets.step import Step
from meetmix_assets.store.outputs import Finding, Output

UP_TO_DATE = "up_to_date"
"""The check that every asset has. Dagster cannot mark a partition as outdated, so this check fails in its place."""

# Dagster needs a result for every check, even for an output built by an earlier release that lacked the check.
_NOT_CHECKED = Finding(True, "Not checked: this output is older than the check.")
_CURRENT = Finding(True, "The output matches the study's settings and inputs.")


@dataclass(frozen=True)
class CheckResult:
    name: str
    finding: Finding
    severity: str

    @property
    def dagster_severity(self) -> dg.AssetCheckSeverity:
        return dg.AssetCheckSeverity.ERROR if self.severity == "error" else dg.AssetCheckSeverity.WARN

    @property
    def metadata(self) -> dict[str, str]:
        """Dagster has no level below a warning, so the metadata says which checks are only notes."""
        return {} if self.finding.passed else {"severity": self.severity}


def check_descriptions(step: Step) -> dict[str, str]:
    return {UP_TO_DATE: "The output is not outdated or damaged. If it is, the message says why.", **step.checks}


def check_results(step: Step, current: Output) -> list[CheckResult]:
    findings = current.manifest.findings
    stored = [CheckResult(name, findings.get(name, _NOT_CHECKED), step.severity_of(name)) for name in step.checks]
    return [CheckResult(UP_TO_DATE, _CURRENT, "error"), *stored]
