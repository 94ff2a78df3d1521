-- Table 14: the lengths of the zero-shot minutes, in each model's own tokens, with Student's 95% interval.
WITH lengths AS (
    SELECT model, domain, count(*) AS n, avg(tokens) AS mean, stddev_samp(tokens) AS std
    FROM predictions
    JOIN systems USING (system)
    JOIN partitions AS p ON p.asset = 'predictions' AND p."partition" = system
    WHERE scheme = 'zero-shot' AND p.status = 'current'
    GROUP BY ALL
), margins AS (
    -- DuckDB has no quantile function for Student's t. The list gives it for 1 to 4 degrees of freedom, and the
    -- Cornish-Fisher series approximates it for more.
    SELECT *, std / sqrt(n) * CASE WHEN n <= 5 THEN [NULL, 12.7062, 4.3027, 3.1824, 2.7764][n]
        ELSE 1.959964 + 2.372271 / (n - 1) + 2.822499 / (n - 1) ^ 2 + 2.555850 / (n - 1) ^ 3 + 1.589534 / (n - 1) ^ 4
    END AS margin
    FROM lengths
)
SELECT model, domain, n, mean, std, mean - margin AS ci_low, mean + margin AS ci_high
FROM margins
ORDER BY model, domain;
