-- Every current system's ROUGE-Lsum and BERTScore, with a column for each domain.
PIVOT (
    SELECT metric, system, domain, score
    FROM scores
    WHERE status = 'current' AND metric IN ('rougeLsum', 'bertscore_f1')
) ON domain USING any_value(score)
ORDER BY metric, system;
