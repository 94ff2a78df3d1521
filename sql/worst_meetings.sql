-- Each domain's five worst test meetings, by ROUGE-Lsum averaged over the current systems.
-- To see one domain or system, add a condition to the WHERE clause.
SELECT
    domain, meeting_id, avg(s.score) AS mean_score, max(s.score) AS best_score, arg_max(system, s.score) AS best_system,
    m.tokens AS transcript_tokens, m.summary_tokens, max(s.caveat) AS caveat
FROM meeting_scores AS s
JOIN meetings AS m USING (domain, meeting_id)
JOIN systems USING (system)
WHERE metric = 'rougeLsum' AND status = 'current' AND s.caveat IS NULL
GROUP BY domain, meeting_id, m.tokens, m.summary_tokens
QUALIFY row_number() OVER (PARTITION BY domain ORDER BY mean_score, meeting_id) <= 5
ORDER BY domain, mean_score, meeting_id;
