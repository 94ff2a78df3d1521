-- The facts in a system's minutes that the judge found unsupported by the transcript. They lower faithfulness.
SELECT v.system, v.domain, v.meeting_id, v.fact, s.score AS faithfulness
FROM fact_verdicts AS v
JOIN meeting_scores AS s USING (system, domain, meeting_id)
JOIN partitions AS p ON p.asset = 'judge_scores' AND p."partition" = v.system
WHERE v.dimension = 'faithfulness' AND s.metric = v.dimension AND NOT v.verdict AND p.status = 'current'
ORDER BY v.system, v.domain, v.meeting_id, v.fact_id;
