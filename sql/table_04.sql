-- Table 4: the example scheme beside the others at the budget nearest to its tokens, as means over seeds.
WITH example AS (
    SELECT condition, sum(tokens) / count(DISTINCT mixture) AS tokens
    FROM mixture_domains
    JOIN mixtures USING (mixture)
    WHERE scheme = 'example' AND status = 'current'
    GROUP BY ALL
), nearest AS (
    SELECT s.model, s.condition, arg_min(s.budget_tokens, abs(s.budget_tokens - coalesce(e.tokens, 0))) AS budget_tokens
    FROM systems AS s
    LEFT JOIN example AS e USING (condition)
    WHERE s.scheme = 'balanced' AND s.model IN (SELECT model FROM systems WHERE scheme = 'example')
    GROUP BY ALL
)
SELECT model, condition, scheme, budget_tokens, kind, metric, domain, seeds, mean, std
FROM seed_scores AS s
WHERE (metric IN ('rougeLsum', 'bertscore_f1') OR metric IN (SELECT metric FROM custom_metrics)) AND EXISTS (
    FROM nearest AS n
    WHERE n.model = s.model
        AND (s.scheme IN ('example', 'zero-shot') OR (n.condition, n.budget_tokens) = (s.condition, s.budget_tokens))
)
ORDER BY model, metric IN (SELECT metric FROM custom_metrics), metric DESC,
    condition NULLS FIRST, scheme, domain IN ('macro', 'micro'), domain;
