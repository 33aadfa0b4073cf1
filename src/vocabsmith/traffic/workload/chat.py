"""A tokenizer with its chat template, which together turn a trace's requests into prompts."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from vocabsmith.common.options import PathLike
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.encoding import read_text
from vocabsmith.tokenizer.config import chat_templates, special_tokens
from vocabsmith.tokenizer.loaded import LoadedTokenizer
from vocabsmith.tokenizer.loading import read_config
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.workload.borders import added_tokens, segment_borders
from vocabsmith.traffic.workload.collect import PromptCollector
from vocabsmith.traffic.workload.preparation import MakePreparation, Preparation
from vocabsmith.traffic.workload.prompts import Prompts
from vocabsmith.traffic.workload.render import Renderer
from vocabsmith.traffic.workload.template import PLAIN, Template

_ENDING_CHARACTERS = 8
_COMMON_ENDING = 20  # An ending is common if more than one plain prompt in so many has it.


class ChatTokenizer:
    """A tokenizer with its chat template: the one in `template_file`, or its own, or else a plain one of ours."""

    def __init__(
        self,
        base: LoadedTokenizer,
        template_file: PathLike | None,
        trace: Trace,
        *,
        preparation: MakePreparation = Preparation,
    ) -> None:
        """What the user should know of the rendering is added to the warnings of `trace`."""
        self._base = base
        self._ledger = trace.ledger
        self.config = read_config(base)
        if template_file is not None:
            self.config["chat_template"] = read_text(Path(template_file))
        self.templates = chat_templates(self.config)
        tokens = special_tokens(self.config)
        if "default" not in self.templates:
            self.templates = {"default": PLAIN}
            tokens = {"eos_token": _first_special_token(base), **tokens}
            if any(conversation.requests[0].history for conversation in trace.conversations):
                trace.notes.append(
                    f"{base.name} has no chat template, so each message was written as its role, a colon, a line end "
                    "and its text. Give the model's own with --chat-template."
                )
        template = Template(str(template_file or base.name), self.templates, tokens)
        self.renderer = Renderer(template, trace.ledger, preparation=preparation)

    @property
    def digest(self) -> str:
        """A short hash of the templates, for a signature."""
        return hashlib.sha256(repr(self.templates).encode()).hexdigest()[:16]

    def endings(self, conversations: Sequence[Conversation]) -> set[str]:
        """Return texts that end as prompts do. For plain prompts, which have no template, the ends that many share."""
        requests = [request for conversation in conversations for request in conversation.requests]
        plain_endings = Counter(text[-_ENDING_CHARACTERS:] for request in requests if (text := request.text))
        rare = max(plain_endings.total() / _COMMON_ENDING, 1)
        endings = {ending for ending, count in plain_endings.items() if count > rare}
        distinct_variables = {id(request.variables): request.variables for request in requests if request.history}
        for variables in distinct_variables.values():
            endings |= self.renderer.prompt_endings(variables)
        return endings

    def prompts(
        self, conversations: Sequence[Conversation], *, patches: Sequence[LoadedTokenizer] = (), concurrency: int = 1
    ) -> Prompts:
        """Render every request, and cut the prompts where that is safe for the base and for each of the patches."""
        borders = segment_borders([self._base, *patches])
        collector = PromptCollector(self._base, self.renderer, borders, self._ledger)
        return collector.collect(conversations, concurrency=concurrency)

    def trial_prompts(self, conversations: Sequence[Conversation]) -> Prompts:
        """Return the prompts of conversations that we have altered. Nothing about them becomes a warning."""
        ledger = Ledger(skip_bad=True)
        collector = PromptCollector(
            self._base, self.renderer.with_ledger(ledger), segment_borders([self._base]), ledger
        )
        return collector.collect(conversations, concurrency=1)


def _first_special_token(tokenizer: LoadedTokenizer) -> str:
    return next((token["content"] for token in added_tokens(tokenizer) if token.get("special")), "")
