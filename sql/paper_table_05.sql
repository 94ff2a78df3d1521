-- Table 5 as the paper lays it out: balanced minus natural for each model, as a mean over the budgets that all have.
WITH gaps AS (
    SELECT
        metric, metric_order, domain, domain_order, condition, seeds, budget_tokens, source,
        model || CASE WHEN kind = 'external' THEN ' (external)' ELSE '' END AS model,
        b.score AS balanced, n.score AS "natural"
    FROM paper_cells AS b
    JOIN paper_cells AS n
        USING (model, kind, condition, seeds, budget_tokens, metric, metric_order, domain, domain_order, source, pooled)
    WHERE b.scheme = 'balanced' AND n.scheme = 'natural' AND NOT pooled AND b.only_system IS NULL AND n.only_system IS NULL
        AND (metric IN ('rougeLsum', 'bertscore_f1') OR b.is_custom) AND domain NOT IN ('macro', 'micro')
), shared AS (
    FROM gaps
    QUALIFY count(DISTINCT model) OVER (PARTITION BY metric, condition, seeds, budget_tokens, source)
        = count(DISTINCT model) OVER (PARTITION BY condition, source)
), means AS (
    SELECT
        condition, seeds, domain, domain_order, source, metric || ' ' || model AS heading,
        list(budget_tokens ORDER BY budget_tokens) AS budgets, avg(balanced - "natural") AS gap
    FROM shared
    GROUP BY ALL
)
SELECT * EXCLUDE (domain_order) FROM (PIVOT means ON heading USING any_value(gap))
ORDER BY condition, seeds, domain_order, domain, source;
