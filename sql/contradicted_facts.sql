-- The facts of a reference that a system's minutes contradict, each with the passage of the minutes that does so.
SELECT o.system, o.domain, o.meeting_id, o.kind, o.fact, o.passage
FROM fact_outcomes AS o
JOIN partitions AS p ON p.asset = 'fact_scores' AND p."partition" = o.system
WHERE o.outcome = 'contradicted' AND o.kind != 'figure' AND p.status = 'current'
ORDER BY o.system, o.domain, o.meeting_id, o.fact_id;
