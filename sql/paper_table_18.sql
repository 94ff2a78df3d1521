-- Table 18 as the paper lays it out: agreement on the judge's verdicts, with a column for each dimension.
PIVOT (
    UNPIVOT (
        SELECT
            sample, task, rater_a, rater_b, a.n::DOUBLE AS n, kappa, raw_agreement,
            over_accepts::DOUBLE AS over_accepts, over_rejects::DOUBLE AS over_rejects, lenient_share
        FROM agreement AS a
        LEFT JOIN (SELECT *, rater AS rater_a FROM model_errors) USING (sample, task, domain, rater_a)
        WHERE domain = '(all)' AND a.status = 'current' AND task IN ('completeness', 'conciseness', 'faithfulness')
    ) ON n, kappa, raw_agreement, over_accepts, over_rejects, lenient_share INTO NAME figure VALUE cell
) ON task IN ('completeness', 'conciseness', 'faithfulness') USING any_value(cell)
ORDER BY
    sample, list_position(['n', 'kappa', 'raw_agreement', 'over_accepts', 'over_rejects', 'lenient_share'], figure),
    rater_a, rater_b;
