"""Makes DeBERTa quicker on short texts, for inference only. The results differ by rounding alone."""

from typing import Any


def limit_relative_positions(model: Any, tokens: int) -> None:
    """Prepare a DeBERTa model for a batch of this length, and leave any other model as it is.

    Each layer scores every token against all 512 relative positions, of which a short text can use only the middle
    ones. These attributes are private, so a test compares the results with the model's own.
    """
    if model.config.model_type != "deberta-v2" or not model.config.relative_attention:
        return
    encoder = model.deberta.encoder
    embeddings = type(encoder).get_rel_embedding(encoder)
    middle = len(embeddings) // 2
    span = min(tokens, middle)
    encoder.get_rel_embedding = lambda: embeddings[middle - span : middle + span]
    for layer in encoder.layer:
        layer.attention.self.pos_ebd_size = span
