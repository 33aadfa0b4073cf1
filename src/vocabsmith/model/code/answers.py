"""A model's greedy answers to code tasks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.code.suites import Answer, Tasks
from vocabsmith.model.network import quiet
from vocabsmith.tokenizer.config import chat_templates, special_tokens
from vocabsmith.tokenizer.loading import read_config, read_text
from vocabsmith.traffic.workload.template import Template, TemplateFailure

_BATCH = 20
_ASK = "Write a complete Python program for this task.\n```python\n{task}\n```"
_STOPS: tuple[str, ...] = ("\nif __name__", "\nprint(", "\nassert ", "\n```")
_BARE_STOPS = {"humaneval": ("\ndef ", "\nclass ", "\nimport ", "\nfrom "), "mbpp": ('\n"""',)}


class Questions(NamedTuple):
    """A suite as text. Both models are given the same."""

    suite: str
    prompts: list[str]
    chat: bool  # The reply is a whole program. Otherwise it goes on from the prompt.
    stops: tuple[str, ...]


def pose(tasks: Tasks, base: Checkpoint, template_file: PathLike | None) -> Questions:
    """A chat model is asked, and its reply is begun for it. Any other goes on from the task's own text."""
    config, texts = read_config(base.tokenizer), [task["prompt"] for task in tasks.items]
    templates = chat_templates(config) if template_file is None else {"default": read_text(Path(template_file))}
    if "default" not in templates:  # A last line end would cut a token in two, so the model writes that itself.
        return Questions(tasks.name, [one.rstrip() for one in texts], False, _STOPS + _BARE_STOPS[tasks.suite])
    template = Template(base.name, templates, special_tokens(config))
    try:
        asked = [template.render([{"role": "user", "content": _ASK.format(task=one.strip())}], None) for one in texts]
    except TemplateFailure as failure:
        raise VocabsmithError(
            f"{base.name}: its chat template fails on a task ({failure}). Give another --chat-template."
        ) from None
    return Questions(tasks.name, [f"{one}```python" for one in asked], True, _STOPS)


def answer(network: Any, model: Checkpoint, questions: Questions, most: int) -> list[Answer]:
    prompts = [model.bos_prefix * (not questions.chat) + ids for ids in model.tokenizer.ids(questions.prompts)]
    longest = max(map(len, prompts))
    if model.context is not None and (most := min(most, model.context - longest)) < 1:
        raise VocabsmithError(f"{model.name}: cannot read a task of {longest:,} tokens. Leave out --code.")
    answers = []
    with progress.task(f"{model.name} on {questions.suite}", len(prompts), "tasks") as advance:
        for first in range(0, len(prompts), _BATCH):
            answers += _generate(network, model, prompts[first : first + _BATCH], questions.stops, most)
            advance(len(answers) - first)
    heads = ("" if questions.chat else prompt for prompt in questions.prompts)
    return [one._replace(code=head + one.code) for head, one in zip(heads, answers, strict=True)]


def _generate(
    network: Any, model: Checkpoint, prompts: Sequence[list[int]], stops: Sequence[str], most: int
) -> list[Answer]:
    from transformers import GenerationConfig

    width, ends = max(map(len, prompts)), set(model.tokenizer.special_ids)
    declared = network.generation_config.eos_token_id
    ends.update(declared if isinstance(declared, list) else [declared] * (declared is not None))
    done: dict[int, Answer] = {}

    def finished(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        for at, written in enumerate(ids[:, width:].tolist()):
            if at not in done:
                ended = written[-1] in ends
                text = _written(model, prompts[at], written[: len(written) - ended])
                cut = min((place for stop in stops if (place := text.find(stop)) >= 0), default=None)
                if ended or cut is not None or len(written) >= most:
                    done[at] = Answer(text[:cut], written, not ended and cut is None)
        return torch.tensor([at in done for at in range(len(ids))], device=ids.device)

    ids = torch.tensor([[0] * (width - len(one)) + one for one in prompts], device=network.device)
    mask = torch.tensor([[0] * (width - len(one)) + [1] * len(one) for one in prompts], device=network.device)
    stored, network.generation_config = network.generation_config, GenerationConfig()  # It may hold a penalty.
    try:
        with quiet():
            network.generate(
                ids,
                attention_mask=mask,
                do_sample=False,
                max_new_tokens=most,
                pad_token_id=0,
                stopping_criteria=[finished],
            )
    finally:
        network.generation_config = stored
    return [done[at] for at in range(len(prompts))]


def _written(model: Checkpoint, prompt: list[int], ids: list[int]) -> str:
    """Decoded after the prompt's last token, since some decoders drop a leading space."""
    before, after = model.tokenizer.decode([prompt[-1:], prompt[-1:] + ids])
    return after[len(before) :]
