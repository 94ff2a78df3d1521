-- Table 3 as the paper lays it out: the judge's macro and micro scores.
PIVOT (
    SELECT
        domain AS average, model, condition, budget_tokens, scheme, seeds,
        CASE WHEN kind = 'external' THEN coalesce(only_system, 'external') END AS external, judge_engine, source, metric, score
    FROM paper_cells
    WHERE NOT pooled AND metric_order BETWEEN 6 AND 8 AND domain IN ('macro', 'micro')
) ON metric IN ('completeness', 'faithfulness', 'conciseness') USING any_value(score)
ORDER BY ALL;
