-- Table 10: the lengths of unpruned transcripts, accurate to a token or two, and how many the window truncates.
-- It needs the asset `audit`, which `meetmix run --until audit` builds.
SELECT
    split, coalesce(domain, '(all)') AS domain, count(*) AS n,
    sum((tokens > room)::INT) AS truncated, avg((tokens > room)::INT) AS truncated_share,
    median(tokens) AS median_tokens, avg(greatest(room, 0) / tokens) FILTER (tokens > room) AS kept_share
FROM meetings AS m
JOIN window_room USING (domain, meeting_id)
WHERE status = 'current'
GROUP BY split, ROLLUP (m.domain)
ORDER BY list_position(['train', 'dev', 'test'], split), m.domain NULLS LAST;
