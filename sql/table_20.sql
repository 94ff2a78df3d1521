-- Table 20: every pruned score of the model with the most runs, listed after its zero-shot scores.
WITH main AS (
    SELECT model FROM systems WHERE budget_tokens IS NOT NULL GROUP BY ALL ORDER BY count(*) DESC, model LIMIT 1
), shown AS (
    SELECT system, model FROM systems WHERE budget_tokens IS NOT NULL AND model IN (FROM main) AND condition = 'pruned'
)
SELECT model, scheme, seed, metric, budget_tokens, domain, n, score, ci_low, ci_high
FROM scores
WHERE status = 'current'
    AND (metric IN ('rouge1', 'rouge2', 'rougeL', 'rougeLsum', 'bertscore_f1') OR metric IN (SELECT metric FROM custom_metrics))
    AND (system IN (SELECT system FROM shown) OR scheme = 'zero-shot' AND model IN (SELECT model FROM shown))
ORDER BY model, budget_tokens IS NOT NULL, scheme, condition, seed, metric, budget_tokens,
    domain IN ('macro', 'micro'), domain;
