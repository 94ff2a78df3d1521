-- Table 2 as the paper lays it out: balanced and natural at the largest budget that has both.
SELECT * EXCLUDE (metric_order) FROM (
    PIVOT (
        SELECT
            metric, model, condition, budget_tokens, seeds, scheme, CASE WHEN kind = 'external' THEN coalesce(only_system, 'external') END AS external,
            source, metric_order, domain, score AS cell
        FROM paper_cells
        WHERE NOT pooled AND (metric IN ('rougeLsum', 'bertscore_f1') OR is_custom) AND scheme IN ('balanced', 'natural')
            AND budget_tokens = (
                SELECT max(b.budget_tokens) FROM paper_cells AS b JOIN paper_cells AS n USING (model, condition, budget_tokens)
                WHERE b.scheme = 'balanced' AND n.scheme = 'natural' AND b.pooled AND n.pooled
                    AND (b.metric, b.domain, n.metric, n.domain) = ('rougeLsum', 'macro', 'rougeLsum', 'macro')
                    AND (b.model, b.condition) = (paper_cells.model, paper_cells.condition)
            )
    ) ON domain IN (SELECT domain FROM paper_cells GROUP BY ALL ORDER BY min(domain_order), domain) USING any_value(cell)
)
ORDER BY metric_order, model, condition, seeds, scheme, external NULLS FIRST, source;
