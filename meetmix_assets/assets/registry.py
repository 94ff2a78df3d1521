"""Every step, by its asset's name and in dependency order. The runner and the Dagster definitions read this."""

from meetmix_assets.assets.evidence_steps import EVIDENCE_STEPS, load_steps

STEPS = EVIDENCE_STEPS | load_steps("answers.contrasts", "answers.gate", "answers.report")
