"""Keep the requests to some of a trace's models, with --only-model."""

from collections import Counter
from collections.abc import Collection, Sequence

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.batch import Ledger
from vocabsmith.traffic.logs.model import Conversation

_MODELS_SHOWN = 10


def keep_models(
    conversations: Sequence[Conversation], models: Collection[str], trace_name: str, ledger: Ledger
) -> list[Conversation]:
    """Take the requests to other models out of the conversations, and return those that have any left."""
    counts = Counter(request.model for conversation in conversations for request in conversation.requests)
    for model in models:
        if model not in counts:
            raise VocabsmithError(f"{trace_name}: has no request to the model {model!r}. {_remedy(counts)}")
    kept = []
    for conversation in conversations:
        for request in conversation.requests:
            if request.model is None:
                ledger.note("request", "left out by --only-model, for naming no model", request.place)
        conversation.requests = [request for request in conversation.requests if request.model in models]
        if conversation.requests:
            kept.append(conversation)
    return sorted(kept, key=lambda conversation: conversation.requests[0].number)


def _remedy(counts: Counter[str | None]) -> str:
    named = [f"{model!r:.100} ({count:,})" for model, count in counts.most_common() if model is not None]
    if not named:
        return "Its requests name no model: say where they do with --map model=PATH, or leave out --only-model."
    rest = ["and others"] if len(named) > _MODELS_SHOWN else []
    return f"Give --only-model one of these, shown with their requests: {', '.join(named[:_MODELS_SHOWN] + rest)}."
