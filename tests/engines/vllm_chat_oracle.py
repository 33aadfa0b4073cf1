"""Run by vLLM's own Python: its request models, message parser and call of the template, with no server.

It reads {"tokenizer": folder, "templates": [source], "chat": [body], "anthropic": [body]} from its standard input.
It prints, for each template, its content format and each prompt, or null where vLLM refuses.
"""

import copy
import json
import sys
from types import SimpleNamespace

from transformers import AutoTokenizer
from vllm.entrypoints.anthropic.protocol import AnthropicMessagesRequest
from vllm.entrypoints.anthropic.serving import AnthropicServingMessages
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.renderers import hf

MODEL = SimpleNamespace(
    multimodal_config=None,
    enable_prompt_embeds=False,
    allowed_local_media_path="",
    allowed_media_domains=None,
    is_multimodal_model=False,
    hf_config=SimpleNamespace(model_type="llama"),
)


def prompt(tokenizer, template, content_format, request):
    tools = None if request.tools is None else [tool.model_dump() for tool in request.tools]
    params = request.build_chat_params(template, content_format).with_defaults({"tools": tools, "tokenize": False})
    conversation, _, _ = hf.parse_chat_messages(request.messages, MODEL, content_format=content_format)
    try:
        return hf.safe_apply_chat_template(MODEL, tokenizer, conversation, **params.get_apply_chat_template_kwargs())
    except VLLMValidationError:
        return None


def answer(question, tokenizer, template):
    content_format = hf._detect_content_format(template, default="string")
    merges = AnthropicServingMessages._detect_merge_inline_system(template)
    requests = [ChatCompletionRequest(**body) for body in copy.deepcopy(question["chat"])]
    for body in copy.deepcopy(question["anthropic"]):
        request = AnthropicMessagesRequest(**body)
        requests.append(AnthropicServingMessages.to_chat_completion_request(request, merge_inline_system=merges))
    prompts = [prompt(tokenizer, template, content_format, request) for request in requests]
    return {"content_format": content_format, "prompts": prompts}


if __name__ == "__main__":
    question = json.load(sys.stdin)
    tokenizer = AutoTokenizer.from_pretrained(question["tokenizer"])
    print(json.dumps([answer(question, tokenizer, source) for source in question["templates"]]))
