-- Table 19: the example scheme's mean scores and standard deviations over seeds, listed after the zero-shot scores.
SELECT model, scheme, condition, kind, metric, domain, seeds, mean, std
FROM seed_scores
WHERE scheme IN ('zero-shot', 'example') AND model IN (SELECT model FROM systems WHERE scheme = 'example')
    AND (metric IN ('rouge1', 'rouge2', 'rougeL', 'rougeLsum', 'bertscore_f1') OR metric IN (SELECT metric FROM custom_metrics))
ORDER BY model, condition NULLS FIRST, kind, metric, domain IN ('macro', 'micro'), domain;
