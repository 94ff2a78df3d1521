-- Table 12: the zero-shot screen. The paper selects the model with the highest macro BERTScore.
SELECT
    metric, model, domain, n, score, ci_low, ci_high,
    score = max(score) OVER (PARTITION BY metric, domain) AS is_best
FROM scores
WHERE scheme = 'zero-shot' AND status = 'current'
    AND metric IN ('rouge1', 'rouge2', 'rougeL', 'rougeLsum', 'bertscore_f1')
ORDER BY metric, model, domain IN ('macro', 'micro'), domain;
