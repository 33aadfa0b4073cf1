"""What `replay` and `mine` share: a trace, an engine, a cost, and a way to turn requests into prompts."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from vocabsmith.common.errors import check_seed, check_whole
from vocabsmith.common.options import PathLike
from vocabsmith.common.results import Fingerprint
from vocabsmith.tokenizer.config import chat_templates, special_tokens
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.loading import read_config, read_text
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.workload.caches import CacheSettings
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.prompts import Prompts, collect, segment_borders
from vocabsmith.traffic.workload.render import Renderer
from vocabsmith.traffic.workload.template import PLAIN, Template


@dataclass(frozen=True)
class Setting:
    trace: Trace
    engine: CacheSettings
    profile: Profile
    concurrency: int
    seed: int

    def __post_init__(self) -> None:
        check_whole("--concurrency", self.concurrency, 1)
        check_seed(self.seed)

    def settings(self) -> dict[str, Any]:
        return {
            "engine": asdict(self.engine),
            "profile": asdict(self.profile),
            "concurrency": self.concurrency,
            "seed": self.seed,
        }

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.trace.name, "traces", self.trace.sha256)


class ChatTokenizer:
    """A tokenizer with its chat template."""

    def __init__(
        self, base: LoadedTokenizer, template_file: PathLike | None, trace: Trace, concurrency: int = 1
    ) -> None:
        self._base, self._ledger, self._concurrency = base, trace.ledger, concurrency
        self.config = read_config(base)
        if template_file is not None:
            self.config["chat_template"] = read_text(Path(template_file))
        self.templates, tokens = chat_templates(self.config), special_tokens(self.config)
        if "default" not in self.templates:
            self.templates = {"default": PLAIN}
            added = base.spec.get("added_tokens") or [] if isinstance(base, JsonTokenizer) else []
            tokens = {"eos_token": next((token["content"] for token in added if token.get("special")), ""), **tokens}
            if any(one.requests[0].history for one in trace.conversations):
                trace.notes.append(
                    f"{base.name} has no chat template, so each message was written as its role, a colon, a line end "
                    "and its text. Give the model's own with --chat-template."
                )
        self.renderer = Renderer(Template(str(template_file or base.name), self.templates, tokens), trace.ledger)

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.templates).encode()).hexdigest()[:16]

    def endings(self, conversations: Sequence[Conversation]) -> set[str]:
        """Texts that end as prompts do. For plain prompts, which have no template, the ends that many share."""
        requests = [request for one in conversations for request in one.requests]
        ends = Counter(request.text[-8:] for request in requests if request.text)
        usual = {end for end, count in ends.items() if count > max(ends.total() / 20, 1)}
        variants = {id(request.variables): request.variables for request in requests if request.history}
        return usual.union(*map(self.renderer.prompt_endings, variants.values()))

    def prompts(self, conversations: Sequence[Conversation], patches: Sequence[LoadedTokenizer] = ()) -> Prompts:
        borders = segment_borders([self._base, *patches])
        return collect(conversations, self.renderer, borders, concurrency=self._concurrency, ledger=self._ledger)
