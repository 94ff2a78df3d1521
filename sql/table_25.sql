-- Table 25: means and standard deviations over seeds, for the recipes with a budget and several planned seeds.
WITH planned AS (
    SELECT model, scheme, budget_tokens, condition, kind, count(*) AS seeds_planned
    FROM systems
    GROUP BY ALL
    HAVING seeds_planned > 1
)
SELECT metric, model, scheme, condition, budget_tokens, kind, domain, seeds, seeds_planned, mean, std
FROM seed_scores
JOIN planned USING (model, scheme, budget_tokens, condition, kind)
WHERE (metric IN ('rouge1', 'rouge2', 'rougeL', 'rougeLsum', 'bertscore_f1') OR metric IN (SELECT metric FROM custom_metrics))
ORDER BY metric, model, scheme, condition, budget_tokens, kind, domain IN ('macro', 'micro'), domain;
