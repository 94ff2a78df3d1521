-- Table 1: the tokens and oversampling of the domain with the fewest training meetings.
WITH smallest AS (
    SELECT domain FROM meetings WHERE used AND split = 'train' GROUP BY ALL ORDER BY count(*), domain LIMIT 1
)
SELECT domain, scheme, condition, seed, budget_tokens, tokens, token_share, oversampling
FROM mixture_domains
JOIN mixtures USING (mixture)
JOIN smallest USING (domain)
WHERE status = 'current' AND budget_tokens IS NOT NULL
ORDER BY ALL;
