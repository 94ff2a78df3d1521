-- Table 6: what pruning removed from the train and dev transcripts, in the study's tokens.
SELECT
    coalesce(domain, '(total)') AS domain, sum(transcripts) AS transcripts, sum(tokens_before) AS tokens_before,
    1 - sum(tokens_after) / sum(tokens_before) AS reduction, sum(guard_saved) AS guard_saved
FROM pruning_statistics AS p
GROUP BY ROLLUP (p.domain)
ORDER BY p.domain NULLS LAST;
