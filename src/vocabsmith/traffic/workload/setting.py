"""What `replay` and `mine` share: a trace, an engine, a cost, and a way to turn requests into prompts."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from vocabsmith.errors import check_seed, check_whole
from vocabsmith.inputs.sources import PathLike
from vocabsmith.inputs.traces.model import Conversation
from vocabsmith.inputs.traces.reader import Trace
from vocabsmith.loading import read_config, read_text
from vocabsmith.mining.result import Arm
from vocabsmith.printable import counted
from vocabsmith.results import Fingerprint
from vocabsmith.tokenizer.config import chat_templates, special_tokens
from vocabsmith.tokenizer.loaded import JsonTokenizer, Loaded
from vocabsmith.workload.caches import Engine
from vocabsmith.workload.cost import Profile
from vocabsmith.workload.prompts import Prompts, collect, stretch_borders
from vocabsmith.workload.render import Renderer
from vocabsmith.workload.template import PLAIN, Template


@dataclass(frozen=True)
class Setting:
    trace: Trace
    engine: Engine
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


class Chat:
    """A tokenizer with its chat template."""

    def __init__(self, base: Loaded, template_file: PathLike | None, trace: Trace, concurrency: int = 1) -> None:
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

    def prompts(self, conversations: Sequence[Conversation], patches: Sequence[Loaded] = ()) -> Prompts:
        borders = stretch_borders([self._base, *patches])
        return collect(conversations, self.renderer, borders, concurrency=self._concurrency, ledger=self._ledger)


def caveats(arms: Sequence[Arm], engine: Engine) -> Iterator[str]:
    if arms[0].too_long:
        many = counted(arms[0].too_long, "request")
        yield f"--capacity is too small for {many}. They were counted as all fresh; an engine would refuse them."
    for arm in arms[1:]:
        plain, kept = arm.fresh_saving, arm.saving_with_cached_outputs
        if plain and plain.share < 0:
            hint = " Only the `exact` selector allows for cached outputs." * engine.cache_outputs
            yield f"{arm.name} adds {-plain.share:.1%} to the work.{hint}"
        if plain and kept and not engine.cache_outputs and kept.share < plain.share - 0.02:
            yield (
                f"{arm.name} saves {plain.share:.1%} when only prompts are cached, and {kept.share:.1%} where the "
                "engine also keeps what the model wrote: the next prompt respells each reply, which then misses. "
                "See --cache-outputs and --spare-replies."
            )
