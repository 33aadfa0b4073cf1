"""Run in vLLM's environment: print the chat messages and tools that it makes of some requests to /v1/responses."""

import json
import sys

from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.entrypoints.openai.responses.utils import construct_input_messages, construct_tool_dicts

answers = []
for body in json.load(sys.stdin):
    request = ResponsesRequest.model_validate(body)
    messages = construct_input_messages(request_instructions=request.instructions, request_input=request.input)
    answers.append({"messages": messages, "tools": construct_tool_dicts(request.tools, request.tool_choice)})
print(json.dumps(answers, default=list))
