-- Our scores beside the paper's, wherever model, recipe and seeds are the same.
-- Macro and micro are left out unless our domains are the paper's five.
-- An entailment judge's scores are left out too, since it is not the paper's judge.
-- same_size says whether our test set has as many meetings as the paper's.
WITH sizes (domain, n) AS (
    VALUES ('ami', 20), ('icsi', 6), ('elitr', 38), ('epm', 242), ('mb', 862), ('macro', 1168), ('micro', 1168)
), same_domains AS (
    SELECT list_sort(list(DISTINCT domain)) = (SELECT list_sort(list(domain)) FROM sizes)
    FROM scores
    WHERE status = 'current'
)
SELECT
    p."table", p.model, p.scheme, p.condition, p.budget_tokens, s.kind, p.seeds, p.metric, p.domain,
    avg(s.score) AS ours, p.score AS published, ours - published AS difference, min(s.n) = z.n AS same_size
FROM published_scores AS p
JOIN sizes AS z USING (domain)
JOIN scores AS s ON (s.model, s.scheme, s.metric, s.domain) = (p.model, p.scheme, p.metric, p.domain)
    AND s.condition IS NOT DISTINCT FROM p.condition AND s.budget_tokens IS NOT DISTINCT FROM p.budget_tokens
    AND (p.seeds IS NULL OR list_contains(string_split(p.seeds, ';'), s.seed::VARCHAR))
WHERE s.status = 'current' AND s.judge_engine IS DISTINCT FROM 'entailment'
    AND (p.domain NOT IN ('macro', 'micro') OR (FROM same_domains))
GROUP BY p."table", p.model, p.scheme, p.condition, p.budget_tokens, s.kind, p.seeds, p.metric, p.domain, p.score, z.n
HAVING count(s.score) = coalesce(len(string_split(p.seeds, ';')), 1)
ORDER BY ALL;
