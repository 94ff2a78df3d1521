-- Table 2: balanced and natural at the largest budget that has both, with zero-shot beside them.
SELECT
    model, condition, budget_tokens, seed, metric, domain, n,
    score_a AS balanced, score_b AS "natural", zero_shot, verdict AS balanced_is
FROM contrasts
WHERE question = 'rq1' AND status = 'current'
    AND (metric IN ('rougeLsum', 'bertscore_f1') OR metric IN (SELECT metric FROM custom_metrics))
    AND (seed IS NOT NULL OR seeds = 1)
QUALIFY budget_tokens = max(budget_tokens) OVER (PARTITION BY model, condition)
ORDER BY model, condition, seed, metric IN (SELECT metric FROM custom_metrics), metric DESC, domain IN ('macro', 'micro'), domain;
