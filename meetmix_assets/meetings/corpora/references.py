"""One training reference for a meeting that has several (the paper's Appendix H)."""

from statistics import fmean

from meetmix_assets.core.language import ENGLISH
from meetmix_assets.evaluation.rouge import lsum_recall


def consolidate(references: dict[str, str], language: str = ENGLISH) -> str:
    """The reference that covers the others best: the highest mean ROUGE-Lsum recall against them."""
    texts = list(references.values())
    if len(texts) == 1:
        return texts[0]

    def coverage(position: int) -> float:
        others = texts[:position] + texts[position + 1 :]
        return fmean(lsum_recall(reference=other, candidate=texts[position], language=language) for other in others)

    return texts[max(range(len(texts)), key=coverage)]
