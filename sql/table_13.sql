-- Table 13: the lengths of the test references, in the study's tokens.
SELECT
    domain, subset, count(*) AS n, avg(r.tokens) AS mean,
    quantile_cont(r.tokens, 0.95) AS p95, quantile_cont(r.tokens, 0.99) AS p99, max(r.tokens) AS max
FROM reference_minutes AS r
JOIN meetings USING (domain, meeting_id)
WHERE split = 'test' AND domain IN (SELECT "partition" FROM partitions WHERE asset = 'corpora' AND status = 'current')
GROUP BY ALL
ORDER BY domain, subset;
