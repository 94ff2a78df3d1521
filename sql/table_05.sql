-- Table 5: balanced minus natural for each model, as a mean over the budgets that are scored for every model.
-- The query rq5 has the intervals.
WITH scored AS (
    FROM scores
    WHERE status = 'current'
        AND (metric IN ('rougeLsum', 'bertscore_f1') OR metric IN (SELECT metric FROM custom_metrics))
), gaps AS (
    SELECT model, kind, condition, b.seed, budget_tokens, metric, domain, b.score - n.score AS gap
    FROM scored AS b
    JOIN scored AS n USING (model, kind, condition, budget_tokens, metric, domain)
    WHERE b.scheme = 'balanced' AND n.scheme = 'natural' AND b.seed IS NOT DISTINCT FROM n.seed
), shared AS (
    FROM gaps
    QUALIFY count(DISTINCT model) OVER (PARTITION BY metric, condition, seed, budget_tokens)
        = count(DISTINCT model) OVER (PARTITION BY condition)
)
SELECT
    condition, seed, metric, domain, model, kind,
    list(budget_tokens ORDER BY budget_tokens) AS budgets, avg(gap) AS gap
FROM shared
GROUP BY condition, seed, metric, domain, model, kind
ORDER BY condition, seed, metric IN (SELECT metric FROM custom_metrics), metric DESC, domain IN ('macro', 'micro'), domain, model;
