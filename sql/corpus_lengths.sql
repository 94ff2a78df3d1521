-- Transcript and reference lengths in the study's tokens, as in the paper's Tables 10 and 13.
WITH reference_lengths AS (
    SELECT domain, meeting_id, count(*) AS n, sum(tokens) AS tokens FROM reference_minutes GROUP BY ALL
)
SELECT
    domain, split, subset, count(*) AS meetings, median(m.tokens) AS median_transcript_tokens,
    sum(r.n) AS "references", sum(r.tokens) / sum(r.n) AS mean_reference_tokens
FROM meetings AS m
JOIN reference_lengths AS r USING (domain, meeting_id)
GROUP BY ALL
ORDER BY ALL;
