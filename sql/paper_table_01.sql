-- Table 1 as the paper lays it out: the tokens and oversampling of the domain with the fewest training meetings.
PIVOT (
    SELECT domain, condition, seed, scheme, figure, budget_tokens, CASE figure WHEN 'tokens' THEN tokens ELSE oversampling END AS cell
    FROM mixture_domains
    JOIN mixtures USING (mixture), (VALUES ('tokens'), ('oversampling')) AS figures (figure)
    WHERE status = 'current' AND budget_tokens IS NOT NULL AND domain = (
        SELECT domain FROM meetings WHERE used AND split = 'train' GROUP BY ALL ORDER BY count(*), domain LIMIT 1
    )
) ON budget_tokens IN (SELECT DISTINCT budget_tokens FROM mixtures WHERE budget_tokens IS NOT NULL ORDER BY 1) USING any_value(cell)
ORDER BY condition, seed, scheme, figure DESC;
