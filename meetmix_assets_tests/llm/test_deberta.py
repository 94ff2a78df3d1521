import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from meetmix_assets.llm.deberta import DebertaClassifier, is_deberta_v3

V3 = {
    "relative_attention": True,
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
    "position_buckets": 256,
    "norm_rel_ebd": "layer_norm",
}
TINY = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def tiny_deberta(**changes):
    torch.manual_seed(0)
    config = DebertaV2Config(**TINY | V3 | changes, num_labels=3, initializer_range=0.3)
    return DebertaV2ForSequenceClassification(config).eval()


def random_texts(lengths):
    generator = torch.Generator().manual_seed(0)
    return [torch.randint(1, TINY["vocab_size"], (length,), generator=generator).tolist() for length in lengths]


@pytest.mark.parametrize("positions", [{}, {"position_buckets": -1, "max_relative_positions": 16}])
@settings(max_examples=10, deadline=None, derandomize=True)
@given(lengths=st.lists(st.sampled_from([1, 3, 20, 150, 300, 512]), min_size=1, max_size=5))
def test_each_text_of_a_batch_gets_the_logits_that_transformers_gives_it_alone(positions, lengths):
    model, texts = tiny_deberta(**positions), random_texts(lengths)
    assert is_deberta_v3(model.config)
    with torch.inference_mode():
        expected = torch.cat([model(torch.tensor([text])).logits for text in texts])
    torch.testing.assert_close(DebertaClassifier(model)(texts), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "difference",
    [
        {"relative_attention": False},
        {"share_att_key": False},
        {"pos_att_type": ["c2p"]},
        {"position_biased_input": True},
        {"type_vocab_size": 2},
        {"conv_kernel_size": 3},
    ],
)
def test_another_variant_is_left_to_transformers(difference):
    assert not is_deberta_v3(DebertaV2Config(**V3 | difference))
