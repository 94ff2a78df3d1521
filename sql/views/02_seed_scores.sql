CREATE VIEW seed_scores AS
WITH recipes AS (
    SELECT system, CASE
        WHEN count(*) OVER (PARTITION BY model, scheme, budget_tokens, condition, kind, seed) > 1
            OR seed IS NULL AND count(*) OVER (PARTITION BY model, scheme, budget_tokens, condition, kind) > 1
        THEN system
    END AS only_system
    FROM systems
)
SELECT
    model, scheme, budget_tokens, condition, metric, domain,
    count(score) AS seeds, avg(score) AS mean, stddev_samp(score) AS std, kind, only_system
FROM scores
JOIN recipes USING (system)
WHERE status = 'current'
GROUP BY ALL;

COMMENT ON VIEW seed_scores IS 'One recipe''s score over its seeds. Outdated scores are left out';
COMMENT ON COLUMN seed_scores.model IS 'The base model, by its name in the study file';
COMMENT ON COLUMN seed_scores.scheme IS 'balanced, natural, example, zero-shot or external';
COMMENT ON COLUMN seed_scores.budget_tokens IS 'The training budget in tokens; NULL for the budget all, and for a scheme without one';
COMMENT ON COLUMN seed_scores.condition IS 'pruned or unpruned training transcripts';
COMMENT ON COLUMN seed_scores.metric IS 'The metric';
COMMENT ON COLUMN seed_scores.domain IS 'A domain, macro or micro';
COMMENT ON COLUMN seed_scores.seeds IS 'How many seeds have a current score';
COMMENT ON COLUMN seed_scores.mean IS 'The mean over those seeds';
COMMENT ON COLUMN seed_scores.std IS 'Their sample standard deviation; NULL for one seed';
COMMENT ON COLUMN seed_scores.kind IS 'adapter, zero-shot or external; external minutes are never pooled with adapters';
COMMENT ON COLUMN seed_scores.only_system IS 'For external minutes that share their labels with others and have no seed of their own, the system; otherwise NULL';
