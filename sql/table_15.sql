-- Table 15: the meetings in each split.
SELECT
    coalesce(domain, '(total)') AS domain, count(*) FILTER (split = 'train') AS train,
    count(*) FILTER (split = 'dev') AS dev, count(*) FILTER (split = 'test') AS test,
    count(*) FILTER (split = 'test' AND used) AS test_scored
FROM meetings AS m
WHERE domain IN (SELECT "partition" FROM partitions WHERE asset = 'corpora' AND status = 'current')
GROUP BY ROLLUP (m.domain)
ORDER BY m.domain NULLS LAST;
