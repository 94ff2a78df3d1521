import pytest
import torch
from transformers import AutoModelForSequenceClassification

from meetmix_assets.llm.deberta import limit_relative_positions


def test_fewer_relative_positions_give_the_models_own_results_at_any_length(entailment_model):
    model = entailment_model.load(AutoModelForSequenceClassification, dtype=torch.float32).eval()
    generator = torch.Generator().manual_seed(0)
    batches = [torch.randint(5, 30_000, (1, tokens), generator=generator) for tokens in (3, 150, 300, 20)]
    with torch.inference_mode():
        expected = [model(batch).logits.tolist()[0] for batch in batches]
        for batch, logits in zip(batches, expected, strict=True):
            limit_relative_positions(model, batch.shape[1])
            assert model(batch).logits.tolist()[0] == pytest.approx(logits, abs=1e-4)
