-- Each domain's share of a mixture's tokens, and its share of the loss under either value of training.loss_mean.
SELECT mixture, domain, tokens, draws, oversampling, token_share, example_share, summary_token_share
FROM mixture_domains
JOIN mixtures USING (mixture)
WHERE status = 'current'
ORDER BY mixture, domain;
