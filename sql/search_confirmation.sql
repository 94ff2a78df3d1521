-- Each search's predicted dev losses, beside those measured after training at the full budget.
-- The changes are from the balanced mixture. search_trials has what was predicted before each full run.
WITH current_searches AS (
    SELECT s.*
    FROM searches AS s
    JOIN partitions AS p ON p.asset = 'searched_shares' AND p."partition" = s.search
    WHERE p.status = 'current'
), by_domain AS (
    SELECT c.search, s.scheme, l.domain, count(*) AS seeds, avg(l.dev_loss) AS measured_loss
    FROM current_searches AS c
    JOIN systems AS s USING (model, budget_tokens, condition)
    JOIN domain_losses AS l USING (system)
    JOIN partitions AS p ON p.asset = 'adapters' AND p."partition" = s.system
    WHERE l.selected AND p.status = 'current'
        -- The law speaks only of mixtures of the search's own domains.
        AND (SELECT count(DISTINCT domain) FROM domain_losses WHERE system = s.system)
            = (SELECT count(*) FROM searched_shares WHERE search = c.search)
    GROUP BY ALL
), measured AS (
    FROM by_domain
    UNION ALL
    SELECT search, scheme, '(weighted)', min(seeds), sum(measured_loss * weight)
    FROM by_domain
    JOIN searched_shares USING (search, domain)
    GROUP BY search, scheme
)
SELECT
    p.search, p.scheme, p.domain, m.seeds, p.predicted_loss, m.measured_loss,
    p.change AS predicted_change, p.ci_low, p.ci_high, m.measured_loss - b.measured_loss AS measured_change
FROM search_predictions AS p
LEFT JOIN measured AS m USING (search, scheme, domain)
LEFT JOIN measured AS b ON (b.search, b.scheme, b.domain) = (p.search, 'balanced', p.domain)
WHERE p.search IN (SELECT search FROM current_searches)
ORDER BY p.search, p.scheme IN ('balanced', 'natural'), p.scheme, p.domain = '(weighted)', p.domain;
