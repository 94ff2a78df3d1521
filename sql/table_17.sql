-- Table 17: each adapter's kept epoch and its dev loss.
SELECT model, scheme, condition, seed, budget_tokens, dev_loss, epoch
FROM training_epochs
JOIN systems USING (system)
JOIN partitions AS p ON p.asset = 'adapters' AND p."partition" = system
WHERE selected AND p.status = 'current'
ORDER BY ALL;
