-- The shares that each search chose, with their plausible range and the leave-one-out error of its mixture law.
-- fell_back means that no gain was confirmed at the full budget, so the shares are the weights.
SELECT
    s.search, d.domain, weight, share, ci_low, ci_high, lowest_allowed, highest_allowed, repeats,
    leave_one_out_error, error_of_the_mean, p_value, fell_back
FROM searches AS s
JOIN searched_shares AS d USING (search)
LEFT JOIN law_errors USING (law, domain)
JOIN partitions AS p ON p.asset = 'searched_shares' AND p."partition" = s.search
WHERE p.status = 'current'
ORDER BY s.search, d.domain;
