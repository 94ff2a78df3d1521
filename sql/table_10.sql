-- Table 10: unpruned transcripts' lengths, and how many the window cuts. Right to a token or two.
-- The template's length is read off a drawn meeting that was not cut; until there is one, the cuts are NULL.
WITH fitting AS (
    SELECT
        median(i.tokens - i.summary_tokens - coalesce(p.tokens, m.tokens)) AS template_tokens,
        max(regexp_extract(s.fingerprint, '"tokens.window": (\d+)', 1)::BIGINT) AS window_tokens
    FROM mixture_items AS i
    JOIN mixtures AS x USING (mixture)
    JOIN partitions AS s ON s.asset = 'mixtures' AND s."partition" = i.mixture
    JOIN meetings AS m USING (domain, meeting_id)
    LEFT JOIN pruned_transcripts AS p ON x.condition = 'pruned' AND (p.domain, p.meeting_id) = (i.domain, i.meeting_id)
        AND length(p.transcript) = i.transcript_chars
    WHERE x.status = 'current' AND NOT i.truncated
), rooms AS (
    SELECT
        split, domain, tokens,
        window_tokens - template_tokens - CASE WHEN split = 'test' THEN 0 ELSE summary_tokens + 1 END AS room
    FROM meetings, fitting
    WHERE domain IN (SELECT "partition" FROM partitions WHERE asset = 'corpora' AND status = 'current')
)
SELECT
    split, coalesce(domain, '(all)') AS domain, count(*) AS n,
    sum((tokens > room)::INT) AS truncated, avg((tokens > room)::INT) AS truncated_share,
    median(tokens) AS median_tokens, avg(greatest(room, 0) / tokens) FILTER (tokens > room) AS kept_share
FROM rooms AS r
GROUP BY split, ROLLUP (r.domain)
ORDER BY list_position(['train', 'dev', 'test'], split), r.domain NULLS LAST;
