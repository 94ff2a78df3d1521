CREATE VIEW scores AS
SELECT
    s.system, s.model, s.scheme, s.budget_tokens, s.condition, s.seed, p.status, s.kind, s.mixture,
    e.metric, e.domain, e.n, e.score, e.ci_low, e.ci_high,
    j.fingerprint ->> 'engine' AS judge_engine
FROM score_estimates AS e
JOIN systems AS s ON s.system = e.system
JOIN partitions AS p ON p.asset = e.asset AND p."partition" = CASE
    WHEN e.asset IN ('custom_scores', 'rubric_scores') THEN e.metric || '.' || e.system ELSE e.system
END
LEFT JOIN partitions AS j
    ON j.asset = 'judge_scores' AND j."partition" = e.system AND e.asset IN ('judge_scores', 'fact_scores');

COMMENT ON VIEW scores IS 'One system''s mean score on one metric and domain, with its interval';
COMMENT ON COLUMN scores.system IS 'The system''s partition key';
COMMENT ON COLUMN scores.model IS 'The base model, by its name in the study file';
COMMENT ON COLUMN scores.scheme IS 'balanced, natural, example, zero-shot or external';
COMMENT ON COLUMN scores.budget_tokens IS 'The training budget in tokens; NULL for the budget all, and for a scheme without one';
COMMENT ON COLUMN scores.condition IS 'pruned or unpruned training transcripts';
COMMENT ON COLUMN scores.seed IS 'The training seed';
COMMENT ON COLUMN scores.status IS 'current, or outdated: made from other settings or inputs than the study now has';
COMMENT ON COLUMN scores.kind IS 'adapter, zero-shot or external';
COMMENT ON COLUMN scores.mixture IS 'The mixture that the adapter trained on';
COMMENT ON COLUMN scores.metric IS 'The metric';
COMMENT ON COLUMN scores.domain IS 'A domain; or macro (domains weigh the same) or micro (meetings weigh the same)';
COMMENT ON COLUMN scores.n IS 'The meetings behind the score';
COMMENT ON COLUMN scores.score IS 'The mean score';
COMMENT ON COLUMN scores.ci_low IS 'The lower end of the 95% interval; NULL where there are too few meetings, or nothing shows how much scores vary';
COMMENT ON COLUMN scores.ci_high IS 'The upper end of the 95% interval';
COMMENT ON COLUMN scores.judge_engine IS 'The engine behind a judge''s score, or NULL. entailment is not the paper''s judge';
