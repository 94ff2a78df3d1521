-- The shares that each search tried at the full budget, with the predicted and the measured change in dev loss.
-- The shares leave the weights only if both corrected runs beat both obvious ones.
SELECT search, trial, domain, share, change AS predicted_change, ci_low, ci_high, measured_change, fell_back
FROM search_trials
JOIN searches USING (search)
JOIN partitions AS p ON p.asset = 'searched_shares' AND p."partition" = search
WHERE p.status = 'current'
ORDER BY search, trial DESC, domain = '(weighted)', domain;
