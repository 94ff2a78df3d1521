-- Table 24: balanced, natural and their gap for each model, budget and seed, with zero-shot beside them.
SELECT
    metric, domain, condition, seed, budget_tokens, model,
    score_a AS balanced, score_b AS "natural", difference, zero_shot, verdict
FROM contrasts
WHERE question = 'rq1' AND status = 'current'
    AND (metric IN ('rougeLsum', 'bertscore_f1') OR metric IN (SELECT metric FROM custom_metrics))
    AND (seed IS NOT NULL OR seeds = 1)
ORDER BY metric IN (SELECT metric FROM custom_metrics), metric DESC,
    domain IN ('macro', 'micro'), domain, condition, seed, budget_tokens, model;
