-- Table 19 as the paper lays it out: the example scheme's means and standard deviations over seeds.
SELECT * EXCLUDE (metric_order) FROM (
    PIVOT (
        SELECT
            model, condition, metric, seeds, CASE WHEN kind = 'external' THEN coalesce(only_system, 'external') END AS external,
            source, metric_order, domain, printf('%.3f', score) || coalesce(printf(' ± %.3f', std), '') AS cell
        FROM paper_cells
        WHERE pooled AND scheme = 'example' AND (metric_order <= 5 OR is_custom)
    ) ON domain IN (SELECT domain FROM paper_cells GROUP BY ALL ORDER BY min(domain_order), domain) USING any_value(cell)
)
ORDER BY model, condition, metric_order, external NULLS FIRST, source;
