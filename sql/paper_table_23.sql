-- Table 23 as the paper lays it out: the judge's scores by domain.
SELECT * EXCLUDE (metric_order) FROM (
    PIVOT (
        SELECT
            model, condition, scheme, budget_tokens, seeds, metric, judge_engine, CASE WHEN kind = 'external' THEN coalesce(only_system, 'external') END AS external,
            source, metric_order, domain, score AS cell
        FROM paper_cells
        WHERE NOT pooled AND metric_order BETWEEN 6 AND 8
    ) ON domain IN (SELECT domain FROM paper_cells GROUP BY ALL ORDER BY min(domain_order), domain) USING any_value(cell)
)
ORDER BY model, condition, scheme, budget_tokens, seeds, metric_order, external NULLS FIRST, source;
