-- One model minus another, both trained on the same mixture.
-- The rows pool all the scored seeds. Remove `headline` from the WHERE clause to see each seed as well.
SELECT
    arm_a, arm_b, seeds, seeds_planned, metric, domain, n, score_a, score_b,
    difference, ci_low, ci_high, p_value, p_adjusted, verdict
FROM contrasts
WHERE question = 'models' AND status = 'current' AND headline
    AND (metric IN ('rougeLsum', 'bertscore_f1', 'likelihood') OR metric IN (SELECT metric FROM custom_metrics))
ORDER BY metric IN (SELECT metric FROM custom_metrics), metric DESC,
    model, scheme, condition, budget_tokens, arm_a, arm_b, domain IN ('macro', 'micro'), domain;
