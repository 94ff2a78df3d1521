-- Table 4 as the paper lays it out: the example scheme's mean over seeds, beside balanced and natural at the smallest budget.
SELECT * EXCLUDE (metric_order) FROM (
    PIVOT (
        SELECT
            metric, model, condition, scheme, budget_tokens, seeds, CASE WHEN kind = 'external' THEN coalesce(only_system, 'external') END AS external,
            source, metric_order, domain, printf('%.3f', score) || coalesce(printf(' ± %.3f', std), '') AS cell
        FROM paper_cells
        WHERE (metric IN ('rougeLsum', 'bertscore_f1') OR is_custom) AND domain != 'micro' AND model IN (SELECT model FROM systems WHERE scheme = 'example')
            AND CASE WHEN scheme = 'example' THEN pooled ELSE NOT pooled AND scheme IN ('balanced', 'natural')
                AND budget_tokens = (SELECT min(s.budget_tokens) FROM systems AS s WHERE s.model = paper_cells.model) END
    ) ON domain IN (
        SELECT domain FROM paper_cells WHERE domain != 'micro' GROUP BY ALL ORDER BY min(domain_order), domain
    ) USING any_value(cell)
)
ORDER BY metric_order, model, condition, scheme = 'example', scheme, seeds, external NULLS FIRST, source;
