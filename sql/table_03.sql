-- Table 3: the judge's macro and micro scores. n leaves out the meetings on which the judge failed.
SELECT domain AS average, system, metric, n, score, ci_low, ci_high, judge_engine
FROM scores
WHERE status = 'current' AND metric IN ('completeness', 'faithfulness', 'conciseness') AND domain IN ('macro', 'micro')
ORDER BY average, budget_tokens NULLS FIRST, system, metric;
