"""Run in the engines' environment: SGLang's own request model and its preparation for a Jinja template, with no server.

It reads {"tokenizer": folder, "templates": [source], "chat": [body]}. It prints each template's prompts, with null
where SGLang refuses the request. The server's settings are those of a model that it has no special code for.
"""

import copy
import json
import sys
from types import SimpleNamespace

import without_images  # noqa: F401
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest
from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
from sglang.srt.parser.jinja_template_utils import detect_jinja_template_content_format
from transformers import AutoTokenizer


class Unset(SimpleNamespace):
    """Settings of which all but those given are None."""

    def __getattr__(self, name):
        return None


class Chat(OpenAIServingChat):
    def __init__(self, tokenizer):
        self.tokenizer_manager = Unset(tokenizer=tokenizer)
        content_format = detect_jinja_template_content_format(tokenizer.chat_template)
        self.template_manager = Unset(jinja_template_content_format=content_format)

    def __getattr__(self, name):
        return None


def prompt(tokenizer, body):
    try:
        processed = Chat(tokenizer)._process_messages(ChatCompletionRequest(**copy.deepcopy(body)), False)
    except ValueError:
        return None
    return tokenizer.decode(processed.prompt_ids)


if __name__ == "__main__":
    question = json.load(sys.stdin)
    tokenizer = AutoTokenizer.from_pretrained(question["tokenizer"])
    answers = []
    for source in question["templates"]:
        tokenizer.chat_template = source
        answers.append([prompt(tokenizer, body) for body in question["chat"]])
    print(json.dumps(answers))
