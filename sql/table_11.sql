-- Table 11: how much the example scheme's meetings overlap between seeds, and how many all the seeds cover together.
WITH drawn AS (
    SELECT DISTINCT condition, domain, seed, meeting_id
    FROM mixture_items
    JOIN mixtures USING (mixture)
    WHERE scheme = 'example' AND status = 'current'
), times AS (
    SELECT condition, domain, meeting_id, count(*) AS times FROM drawn GROUP BY ALL
), seeds AS (
    SELECT condition, count(DISTINCT seed) AS seeds FROM drawn GROUP BY ALL
), pools AS (
    SELECT domain, count(*) AS pool FROM meetings WHERE used AND split = 'train' GROUP BY ALL
)
SELECT
    condition, domain, seeds,
    sum(times * (times - 1)) / nullif(sum(times) * (seeds - 1), 0) AS pairwise_overlap, count(*) AS covered, pool
FROM times
JOIN seeds USING (condition)
JOIN pools USING (domain)
GROUP BY condition, domain, seeds, pool
ORDER BY condition, domain;
