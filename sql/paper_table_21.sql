-- Table 21 as the paper lays it out: every unpruned score of the model with the most runs.
SELECT * EXCLUDE (metric_order) FROM (
    PIVOT (
        SELECT
            model, scheme, metric, budget_tokens, seeds, CASE WHEN kind = 'external' THEN coalesce(only_system, 'external') END AS external,
            source, metric_order, domain, score AS cell
        FROM paper_cells
        WHERE NOT pooled AND budget_tokens IS NOT NULL AND condition = 'unpruned' AND (metric_order <= 5 OR is_custom)
            AND model = (SELECT model FROM systems WHERE budget_tokens IS NOT NULL GROUP BY ALL ORDER BY count(*) DESC, model LIMIT 1)
    ) ON domain IN (SELECT domain FROM paper_cells GROUP BY ALL ORDER BY min(domain_order), domain) USING any_value(cell)
)
ORDER BY scheme, metric_order, budget_tokens, seeds, external NULLS FIRST, source;
