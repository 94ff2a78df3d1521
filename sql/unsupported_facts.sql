-- What each judged system wrote that, by the judge, the transcript does not support.
SELECT v.system, v.domain, v.meeting_id, v.fact
FROM fact_verdicts AS v
JOIN partitions AS p ON p.asset = 'judge_scores' AND p."partition" = v.system
WHERE v.dimension = 'faithfulness' AND NOT v.verdict AND p.status = 'current'
ORDER BY v.system, v.domain, v.meeting_id, v.fact_id;
