-- Table 7 as the paper lays it out: the balanced mixtures' tokens and oversampling.
PIVOT (
    SELECT condition, seed, domain, figure, budget_tokens, CASE figure WHEN 'tokens' THEN tokens ELSE oversampling END AS cell
    FROM mixture_domains
    JOIN mixtures USING (mixture), (VALUES ('tokens'), ('oversampling')) AS figures (figure)
    WHERE status = 'current' AND scheme = 'balanced'
) ON budget_tokens IN (SELECT DISTINCT budget_tokens FROM mixtures WHERE budget_tokens IS NOT NULL ORDER BY 1) USING any_value(cell)
ORDER BY condition, seed, list_position(['ami', 'icsi', 'elitr', 'epm', 'mb'], domain), domain, figure DESC;
