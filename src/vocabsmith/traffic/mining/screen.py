"""Which literals a patch may hold."""

from collections.abc import Iterable

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.patch import patched
from vocabsmith.traffic.mining.secrets import secret_spans

MAX_LITERAL_BYTES = 255


class Screen:
    """The rules that need no traffic."""

    def __init__(self, base: JsonTokenizer, prompts: Iterable[str]) -> None:
        """`prompts` end as a prompt does when the model is about to write."""
        self.base = base
        self._added = [token.content for token in base.backend.get_added_tokens_decoder().values()]
        self._specials = [
            token.content
            for token in base.backend.get_added_tokens_decoder().values()
            if token.special and token.normalized
        ]
        # No literal reaches back past an added token, so only what follows the last one matters.
        self._endings = {
            min((prompt.rpartition(token)[2] for token in [*self._added, "Question"]), key=len) for prompt in prompts
        } - {""}
        self._check_base()

    def objection(self, literal: str) -> str | None:
        """Return why a literal cannot be added, or None."""
        base, data = self.base, literal.encode(errors="ignore")
        if self.crosses_the_prompt(literal):
            return "could cross the end of the generation prompt"
        if not literal or len(data) > MAX_LITERAL_BYTES:
            return f"is empty or longer than {MAX_LITERAL_BYTES} bytes"
        if data.decode() != literal or "\ufffd" in literal:
            return "holds part of a character"
        if any(token in literal for token in self._added) or any(
            _runs_into(literal, token) for token in self._specials
        ):
            return "would break up an added token"
        if next(secret_spans(data), None):
            return "looks like a secret or an address"
        (ids,) = base.ids([literal])
        if len(ids) < 2 or base.backend.token_to_id(literal) is not None:
            return "is a token already"
        normalizer, after_a_letter = base.backend.normalizer, f"a{literal}"
        changed = normalizer and normalizer.normalize_str(literal) != literal
        if changed or base.decode(base.ids([after_a_letter])) != [after_a_letter]:
            return "is not text that the tokenizer keeps"
        return None

    def crosses_the_prompt(self, literal: str) -> bool:
        """Whether some reply would put it across that point, so that training and serving saw different tokens."""
        return any(_runs_into(ending, literal) or ending in literal[:-1] for ending in self._endings)

    def _check_base(self) -> None:
        text, literal = "One twoqz xj, threeqz xj.", "qz xj"
        trial = patched(self.base, [literal], "a trial")
        (ids,) = trial.ids([text])
        if trial.backend.token_to_id(literal) not in ids or trial.decode([ids]) != self.base.decode(
            self.base.ids([text])
        ):
            raise VocabsmithError(
                f"{self.base.name}: puts a space around each added token, so a patch would change the text. "
                "Give a tokenizer that does not, such as a byte-level one without a prefix space."
            )


def _runs_into(first: str, second: str) -> bool:
    """Whether the end of one string can be the start of another that then goes on."""
    return any(first.endswith(second[:length]) for length in range(1, min(len(first) + 1, len(second))))
