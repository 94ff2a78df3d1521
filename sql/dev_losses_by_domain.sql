-- Each adapter's dev loss in each domain, before training and at the epoch that was kept.
SELECT kept.system, kept.domain, start.dev_loss AS before, kept.epoch, kept.dev_loss AS after
FROM domain_losses AS kept
JOIN domain_losses AS start ON (start.system, start.domain, start.epoch) = (kept.system, kept.domain, 0)
JOIN partitions AS p ON p.asset = 'adapters' AND p."partition" = kept.system
WHERE kept.selected AND p.status = 'current'
ORDER BY ALL;
