-- Table 19: the example scheme's scores, as means and standard deviations over seeds, after zero-shot's.
SELECT model, scheme, condition, kind, metric, domain, seeds, mean, std
FROM seed_scores
WHERE scheme IN ('zero-shot', 'example') AND model IN (SELECT model FROM systems WHERE scheme = 'example')
    AND metric NOT IN ('likelihood', 'completeness', 'faithfulness', 'conciseness')
ORDER BY model, condition NULLS FIRST, kind, metric, domain IN ('macro', 'micro'), domain;
