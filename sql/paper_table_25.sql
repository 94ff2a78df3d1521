-- Table 25 as the paper lays it out: means and standard deviations over seeds.
SELECT * EXCLUDE (metric_order) FROM (
    PIVOT (
        SELECT
            model, condition, metric, scheme, budget_tokens, seeds, CASE WHEN kind = 'external' THEN coalesce(only_system, 'external') END AS external,
            source, metric_order, domain, printf('%.3f', score) || coalesce(printf(' ± %.3f', std), '') AS cell
        FROM paper_cells
        WHERE pooled AND budget_tokens IS NOT NULL AND std IS NOT NULL AND (metric_order <= 5 OR is_custom)
    ) ON domain IN (SELECT domain FROM paper_cells GROUP BY ALL ORDER BY min(domain_order), domain) USING any_value(cell)
)
ORDER BY model, condition, metric_order, scheme, budget_tokens, external NULLS FIRST, source;
