-- Table 9: the example scheme's tokens by domain and seed.
SELECT condition, domain, seed, meetings, tokens
FROM mixture_domains
JOIN mixtures USING (mixture)
WHERE scheme = 'example' AND status = 'current'
ORDER BY ALL;
