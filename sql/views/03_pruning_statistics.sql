CREATE VIEW pruning_statistics AS
WITH tokens AS (
    SELECT
        m.domain, count(*) AS transcripts, count(*) FILTER (t.left_whole) AS left_whole,
        sum(m.tokens)::BIGINT AS tokens_before, sum(t.tokens)::BIGINT AS tokens_after
    FROM pruned_transcripts AS t
    JOIN meetings AS m USING (domain, meeting_id)
    GROUP BY ALL
), lines AS (
    SELECT
        domain, count(*) AS lines,
        count(*) FILTER (NOT kept) AS lines_deleted, count(*) FILTER (overridden AND guarded) AS guard_saved
    FROM pruned_lines
    GROUP BY ALL
), chunks AS (
    SELECT
        domain, count(*) AS chunks,
        count(*) FILTER (outcome = 'distrusted') AS chunks_distrusted,
        count(*) FILTER (outcome = 'failed') AS chunks_failed
    FROM pruning_chunks
    GROUP BY ALL
)
SELECT
    tokens.domain, transcripts, tokens_before, tokens_after, 1 - tokens_after / tokens_before AS reduction,
    lines.lines, lines_deleted, guard_saved, chunks.chunks, chunks_distrusted, chunks_failed, left_whole
FROM tokens
JOIN lines USING (domain)
LEFT JOIN chunks USING (domain)
JOIN partitions AS p ON p.asset = 'pruned_transcripts' AND p."partition" = tokens.domain
WHERE p.status = 'current';

COMMENT ON VIEW pruning_statistics IS 'What pruning did to one domain''s train and dev meetings: the paper''s Table 6';
COMMENT ON COLUMN pruning_statistics.domain IS 'The corpus, by its name in the study file';
COMMENT ON COLUMN pruning_statistics.transcripts IS 'The transcripts pruned';
COMMENT ON COLUMN pruning_statistics.tokens_before IS 'Their tokens before pruning, by the study''s tokenizer';
COMMENT ON COLUMN pruning_statistics.tokens_after IS 'Their tokens after pruning';
COMMENT ON COLUMN pruning_statistics.reduction IS 'The share of tokens removed';
COMMENT ON COLUMN pruning_statistics.lines IS 'The lines decided on';
COMMENT ON COLUMN pruning_statistics.lines_deleted IS 'The lines deleted';
COMMENT ON COLUMN pruning_statistics.guard_saved IS 'The lines that the pruner proposed to delete and the guard kept';
COMMENT ON COLUMN pruning_statistics.chunks IS 'The chunks that the pruning model was shown; NULL for the lexicon pruner';
COMMENT ON COLUMN pruning_statistics.chunks_distrusted IS 'Those kept whole because the answer deleted too much';
COMMENT ON COLUMN pruning_statistics.chunks_failed IS 'Those kept whole because there was no usable answer';
COMMENT ON COLUMN pruning_statistics.left_whole IS 'The transcripts that were not pruned, because they are not in English';
