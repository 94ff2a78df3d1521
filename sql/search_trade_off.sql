-- The predicted change in each domain's dev loss as one share moves from its chosen value. Below 0 is a gain.
-- The table share_trade_offs has the intervals.
PIVOT (
    SELECT search, varied_domain, share, domain, change
    FROM share_trade_offs
    JOIN partitions AS p ON p.asset = 'searched_shares' AND p."partition" = search
    WHERE p.status = 'current'
) ON domain USING any_value(change)
ORDER BY search, varied_domain, share;
