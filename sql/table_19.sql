-- Table 19: the example scheme's scores, as means and standard deviations over seeds, after zero-shot's.
SELECT model, scheme, condition, kind, metric, domain, seeds, mean, std
FROM seed_scores
WHERE scheme IN ('zero-shot', 'example') AND model IN (SELECT model FROM systems WHERE scheme = 'example')
    AND metric IN ('rouge1', 'rouge2', 'rougeL', 'rougeLsum', 'bertscore_f1')
ORDER BY model, condition NULLS FIRST, kind, metric, domain IN ('macro', 'micro'), domain;
