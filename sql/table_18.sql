-- Table 18: agreement between the annotators and the model, and the model's errors against their consensus.
-- The tables agreement and model_errors also have rows for each domain.
SELECT
    sample, task, rater_a, rater_b, a.n, a.left_out, kappa, ci_low, ci_high, raw_agreement,
    over_accepts, over_rejects, lenient_share, source_is_current
FROM agreement AS a
JOIN annotation_samples USING (sample)
LEFT JOIN (SELECT *, rater AS rater_a FROM model_errors) USING (sample, task, domain, rater_a)
WHERE domain = '(all)' AND a.status = 'current'
ORDER BY sample, task, over_accepts IS NOT NULL, rater_a, rater_b;
