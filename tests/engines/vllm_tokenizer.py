"""Encode some `texts` with the tokenizer that vLLM loads from each of some `folders`. It runs in vLLM's environment."""

import json
import sys

from vllm.tokenizers import get_tokenizer

if __name__ == "__main__":
    question = json.load(sys.stdin)
    tokenizers = map(get_tokenizer, question["folders"])
    print(json.dumps([tokenizer(question["texts"], add_special_tokens=False)["input_ids"] for tokenizer in tokenizers]))
