-- What each domain gets in each mixture: of the tokens, and of the loss under either training.loss_mean.
SELECT mixture, domain, tokens, draws, oversampling, token_share, example_share, summary_token_share
FROM mixture_domains
JOIN mixtures USING (mixture)
WHERE status = 'current'
ORDER BY mixture, domain;
