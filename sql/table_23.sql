-- Table 23: the judge's scores by domain. n leaves out the meetings on which the judge failed.
SELECT system, metric, domain, n, score, ci_low, ci_high, judge_engine
FROM scores
WHERE status = 'current' AND metric IN ('completeness', 'faithfulness', 'conciseness')
ORDER BY scheme, budget_tokens, system, metric, domain IN ('macro', 'micro'), domain;
