-- What each domain is worth: a scheme that trains on it, minus the same scheme without it.
-- left_out is the domain in question, and tested_on is where the two are scored. Several domains that a scheme leaves
-- out are valued together. There are no rows unless a grid has a scheme with `domains`, and the same one with more.
SELECT
    left_out, domain AS tested_on, metric, arm_a AS with_it, arm_b AS without_it, seeds, n,
    score_a AS score_with, score_b AS score_without, difference, ci_low, ci_high, p_adjusted, verdict
FROM contrasts
WHERE question = 'domains' AND status = 'current' AND headline
    AND (metric IN ('rougeLsum', 'bertscore_f1', 'likelihood') OR metric IN (SELECT metric FROM decision UNION SELECT metric FROM custom_metrics))
ORDER BY metric DESC, model, condition, budget_tokens, left_out, arm_b, domain IN ('macro', 'micro'), domain;
