-- Table 12: the zero-shot screen. The paper selects the model with the highest macro BERTScore.
SELECT
    metric, model, domain, n, score, ci_low, ci_high,
    score = CASE WHEN lower_is_better THEN min(score) OVER rivals ELSE max(score) OVER rivals END AS is_best
FROM scores
LEFT JOIN custom_metrics USING (metric)
WHERE scheme = 'zero-shot' AND status = 'current'
    AND (metric IN ('rouge1', 'rouge2', 'rougeL', 'rougeLsum', 'bertscore_f1') OR metric IN (SELECT metric FROM custom_metrics))
WINDOW rivals AS (PARTITION BY metric, domain)
ORDER BY metric, model, domain IN ('macro', 'micro'), domain;
