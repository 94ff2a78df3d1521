-- The recipes that lack a planned seed. `meetmix run --seed N` builds one.
SELECT
    model, scheme, budget_tokens, condition,
    list(seed ORDER BY seed) FILTER (status = 'current') AS scored,
    list(seed ORDER BY seed) FILTER (status = 'missing') AS missing,
    list(seed ORDER BY seed) FILTER (status = 'outdated') AS outdated
FROM systems
WHERE kind = 'adapter'
GROUP BY ALL
HAVING bool_or(status != 'current')
ORDER BY model, scheme, budget_tokens, condition;
