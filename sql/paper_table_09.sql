-- Table 9 as the paper lays it out: the example scheme's tokens, with a column for each seed.
PIVOT (
    SELECT condition, coalesce(d.domain, '(total)') AS domain, seed, sum(meetings) AS meetings, sum(tokens) AS tokens
    FROM mixture_domains AS d
    JOIN mixtures USING (mixture)
    WHERE scheme = 'example' AND status = 'current'
    GROUP BY condition, seed, ROLLUP (d.domain)
) ON seed IN (SELECT DISTINCT seed FROM mixtures WHERE scheme = 'example' ORDER BY 1) USING any_value(tokens)
ORDER BY condition, domain = '(total)', list_position(['ami', 'icsi', 'elitr', 'epm', 'mb'], domain), domain;
