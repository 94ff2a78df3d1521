-- Table 7: the balanced mixtures' tokens and oversampling by domain.
SELECT condition, seed, domain, budget_tokens, tokens, oversampling
FROM mixture_domains
JOIN mixtures USING (mixture)
WHERE scheme = 'balanced' AND status = 'current'
ORDER BY ALL;
