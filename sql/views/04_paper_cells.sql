CREATE VIEW paper_cells AS
WITH current_scores AS (
    SELECT s.*, only_system
    FROM scores AS s
    JOIN (
        SELECT system, CASE
            WHEN count(*) OVER (PARTITION BY model, scheme, budget_tokens, condition, kind, seed) > 1
                OR seed IS NULL AND count(*) OVER (PARTITION BY model, scheme, budget_tokens, condition, kind) > 1
            THEN system
        END AS only_system
        FROM systems
    ) USING (system)
    WHERE status = 'current'
), ours AS (
    SELECT
        model, scheme, condition, budget_tokens, kind, only_system, judge_engine, metric, domain,
        false AS pooled, seed::VARCHAR AS seeds, score, NULL::DOUBLE AS std
    FROM current_scores
    UNION ALL
    SELECT
        model, scheme, condition, budget_tokens, kind, only_system, judge_engine, metric, domain,
        true, string_agg(seed::VARCHAR, ';' ORDER BY seed), avg(score), stddev_samp(score)
    FROM current_scores
    WHERE score IS NOT NULL
    GROUP BY ALL
), same_domains AS (
    SELECT list_sort(list(DISTINCT domain)) = ['ami', 'elitr', 'epm', 'icsi', 'macro', 'mb', 'micro'] FROM current_scores
), published AS (
    SELECT DISTINCT o.* REPLACE (p.score AS score, p.std AS std)
    FROM ours AS o
    JOIN published_scores AS p USING (model, scheme, metric, domain)
    WHERE o.condition IS NOT DISTINCT FROM p.condition AND o.budget_tokens IS NOT DISTINCT FROM p.budget_tokens
        AND (p.seeds IS NULL OR list_sort(string_split(p.seeds, ';')) = list_sort(string_split(o.seeds, ';')))
        AND o.judge_engine IS DISTINCT FROM 'entailment' AND (domain NOT IN ('macro', 'micro') OR (FROM same_domains))
)
SELECT
    * EXCLUDE (place),
    coalesce(list_position(['ami', 'icsi', 'elitr', 'epm', 'mb', '', 'macro', 'micro'], domain), 6) AS domain_order,
    coalesce(
        list_position(
            ['rouge1', 'rouge2', 'rougeL', 'rougeLsum', 'bertscore_f1', 'completeness', 'faithfulness', 'conciseness'], metric
        ),
        8 + place
    ) AS metric_order,
    place IS NOT NULL AS is_custom
FROM (SELECT *, 'ours' AS source FROM ours UNION ALL SELECT *, 'published' FROM published)
LEFT JOIN (SELECT metric, row_number() OVER (ORDER BY metric) AS place FROM custom_metrics) USING (metric);

COMMENT ON VIEW paper_cells IS 'One current score of ours, or the published one for the same system. The queries paper_table_NN read it';
COMMENT ON COLUMN paper_cells.model IS 'The base model, by its name in the study file';
COMMENT ON COLUMN paper_cells.scheme IS 'How the training data was allocated; or zero-shot or external';
COMMENT ON COLUMN paper_cells.condition IS 'pruned or unpruned training transcripts';
COMMENT ON COLUMN paper_cells.budget_tokens IS 'The training budget in tokens; NULL for the budget all, and for a scheme without one';
COMMENT ON COLUMN paper_cells.kind IS 'adapter, zero-shot or external';
COMMENT ON COLUMN paper_cells.only_system IS 'As in seed_scores';
COMMENT ON COLUMN paper_cells.judge_engine IS 'The engine behind a judge''s score. An entailment judge has no published score beside it';
COMMENT ON COLUMN paper_cells.metric IS 'The metric';
COMMENT ON COLUMN paper_cells.domain IS 'A domain, macro or micro. The published macro and micro need the paper''s five domains';
COMMENT ON COLUMN paper_cells.pooled IS 'True for the mean over all of a recipe''s scored seeds, and false for one system';
COMMENT ON COLUMN paper_cells.seeds IS 'The seed or seeds behind the score, joined by semicolons';
COMMENT ON COLUMN paper_cells.score IS 'The mean score';
COMMENT ON COLUMN paper_cells.std IS 'The sample standard deviation over the seeds; NULL for one seed';
COMMENT ON COLUMN paper_cells.source IS 'ours or published';
COMMENT ON COLUMN paper_cells.domain_order IS 'The domain''s place among the paper''s columns. Other domains come after its five';
COMMENT ON COLUMN paper_cells.metric_order IS 'The metric''s place among the paper''s rows. Custom metrics follow its eight; NULL for any other';
COMMENT ON COLUMN paper_cells.is_custom IS 'Whether the metric is one under [metrics.custom]';
