-- Table 24 as the paper lays it out: balanced, natural and their gap for each model.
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
)
SELECT * EXCLUDE (metric_order, domain_order) FROM (
    PIVOT gaps ON model
    USING any_value(balanced) AS balanced, any_value("natural") AS "natural", any_value(balanced - "natural") AS gap
)
ORDER BY metric_order, domain_order, domain, condition, seeds, budget_tokens, source;
