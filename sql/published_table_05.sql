-- The paper's own Table 5, worked out from its Tables 20 and 22. It needs no run.
WITH gaps AS (
    SELECT model, budget_tokens, metric, domain, b.score - n.score AS gap
    FROM published_scores AS b
    JOIN published_scores AS n USING ("table", model, budget_tokens, metric, domain)
    WHERE "table" IN (20, 22) AND b.scheme = 'balanced' AND n.scheme = 'natural'
        AND metric IN ('rougeLsum', 'bertscore_f1') AND domain NOT IN ('macro', 'micro')
    QUALIFY count(DISTINCT model) OVER (PARTITION BY budget_tokens) = count(DISTINCT model) OVER ()
)
SELECT metric, domain, model, avg(gap) AS gap
FROM gaps
GROUP BY ALL
ORDER BY metric DESC, domain, model DESC;
