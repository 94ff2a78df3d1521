"""The meetings that a stored adapter was trained on, which its text may repeat."""

from meetmix_assets.assets.training.same_adapters import EXAMPLES_FIELD
from meetmix_assets.store.outputs import Output, Outputs, Partition


def mixture_behind(outputs: Outputs, adapter: Output) -> Output | None:
    """Return the mixture that the adapter was trained on, or None if it is no longer stored."""
    if adapter.file_of("mixture_items").exists():  # A search's full run holds its own.
        return adapter
    for field, examples in adapter.manifest.fingerprint.items():
        if field.startswith(EXAMPLES_FIELD):
            versions = outputs.versions(Partition("mixtures", field.removeprefix(EXAMPLES_FIELD)))
            # The newest has today's ids, if the meetings were only renamed.
            return next((m for m in reversed(versions) if m.manifest.digests["examples"] == examples), None)
    return None


def transcripts_behind(outputs: Outputs, adapter: Output) -> set[str] | None:
    """Return the transcripts that it trained on or that chose its epoch, or None if its mixture is gone.

    An outdated adapter may have read an earlier version of a meeting, so every stored version counts.
    """
    if not (drawn := meetings_behind(outputs, adapter)):
        return None
    found = set()
    for domain in adapter.read("domain_losses")["domain"].unique():
        for corpus in outputs.versions(Partition("corpora", domain)):
            dev = adapter.manifest.fingerprint.get(f"dev summaries of corpora/{domain}")
            chose_the_epoch = dev == corpus.manifest.digests["dev summaries"]
            for name, split, used, text in corpus.read("meetings", "meeting_id", "split", "used", "transcript").rows():
                if (domain, name) in drawn or (split == "dev" and used and chose_the_epoch):
                    found.add(text)
    return found


def meetings_behind(outputs: Outputs, adapter: Output) -> set[tuple[str, str]]:
    mixture = mixture_behind(outputs, adapter)
    return set(mixture.read("mixture_items", "domain", "meeting_id").rows()) if mixture else set()
