-- Table 12 as the paper lays it out: the zero-shot screen.
SELECT * EXCLUDE (metric_order) FROM (
    PIVOT (
        SELECT
            metric, model, CASE WHEN kind = 'external' THEN coalesce(only_system, 'external') END AS external,
            source, metric_order, domain, score AS cell
        FROM paper_cells
        WHERE NOT pooled AND scheme = 'zero-shot' AND (metric_order <= 5 OR is_custom)
    ) ON domain IN (SELECT domain FROM paper_cells GROUP BY ALL ORDER BY min(domain_order), domain) USING any_value(cell)
)
ORDER BY metric_order, model, external NULLS FIRST, source;
