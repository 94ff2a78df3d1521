-- Every current system's ROUGE-Lsum, BERTScore, likelihood and custom metrics, with a column for each domain.
PIVOT (
    SELECT metric, system, domain, score
    FROM scores
    WHERE status = 'current' AND (metric IN ('rougeLsum', 'bertscore_f1', 'likelihood') OR metric IN (SELECT metric FROM custom_metrics))
) ON domain USING any_value(score)
ORDER BY metric, system;
