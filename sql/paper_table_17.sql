-- Table 17 as the paper lays it out: each adapter's dev loss, and in brackets the epoch that was kept.
PIVOT (
    SELECT model, seed, scheme, condition, budget_tokens, printf('%.3f (%d)', dev_loss, epoch) AS cell
    FROM training_epochs
    JOIN systems USING (system)
    JOIN partitions AS p ON p.asset = 'adapters' AND p."partition" = system
    WHERE selected AND p.status = 'current' AND budget_tokens IS NOT NULL
) ON budget_tokens IN (SELECT DISTINCT budget_tokens FROM mixtures WHERE budget_tokens IS NOT NULL ORDER BY 1) USING any_value(cell)
ORDER BY model, seed, scheme, condition;
