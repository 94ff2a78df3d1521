-- Every current system's ROUGE-Lsum, BERTScore and likelihood, with a column for each domain.
PIVOT (
    SELECT metric, system, domain, score
    FROM scores
    WHERE status = 'current' AND metric IN ('rougeLsum', 'bertscore_f1', 'likelihood')
) ON domain USING any_value(score)
ORDER BY metric, system;
