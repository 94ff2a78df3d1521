-- Table 8: the natural mixtures' tokens and distinct meetings by domain.
SELECT condition, seed, domain, budget_tokens, tokens, token_share, meetings, oversampling
FROM mixture_domains
JOIN mixtures USING (mixture)
WHERE scheme = 'natural' AND status = 'current'
ORDER BY ALL;
