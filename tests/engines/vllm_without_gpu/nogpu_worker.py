"""A vLLM worker that does what the real scheduler tells it, with no model.

It answers with the ids in the request's `vllm_xargs: {"reply": "1 2 3"}`, and then with one id over and over.
"""

from dataclasses import dataclass

import torch
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.kv_cache_interface import AttentionSpec
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

FILLER = 198


@dataclass
class Running:
    length: int  # Of the prompt and of what has been written.
    computed: int
    unwritten: list[int]


class Worker(WorkerBase):
    def init_device(self):
        self.requests = {}

    def load_model(self, **_):
        pass

    def get_kv_cache_layer_configs(self):
        spec = AttentionSpec(
            block_size=self.cache_config.block_size,
            num_kv_heads=self.model_config.get_total_num_kv_heads(),
            head_size=self.model_config.get_head_size(),
            dtype=torch.float32,
        )
        layers = range(self.model_config.hf_text_config.num_hidden_layers)
        return {f"model.layers.{layer}.self_attn.attn": FullAttentionManager.layer_config(spec) for layer in layers}

    def initialize_from_config(self, config):
        pass

    def get_supported_kv_cache_layouts(self):
        return ["LBNHC"]

    def determine_available_memory(self):
        return 64 << 30

    def compile_or_warm_up_model(self):
        return CompilationTimes(0.0, 0.0)

    def get_supported_tasks(self):
        return ("generate",)

    def reset_encoder_cache(self):
        pass

    def execute_model(self, step):
        for name in step.finished_req_ids:
            self.requests.pop(name, None)
        for new in step.scheduled_new_reqs:  # A request that was preempted comes as a new one.
            reply = [int(word) for word in str((new.sampling_params.extra_args or {}).get("reply", "")).split()]
            length = len(new.prefill_token_ids)
            written = length - len(new.prompt_token_ids)
            self.requests[new.req_id] = Running(length, new.num_computed_tokens, reply[written:])
        old = step.scheduled_cached_reqs
        for name, computed in zip(old.req_ids, old.num_computed_tokens, strict=True):
            self.requests[name].computed = computed
        sampled = {}
        for name, count in step.num_scheduled_tokens.items():
            request = self.requests[name]
            sampled[name] = []
            if request.computed + count >= request.length:
                sampled[name].append(request.unwritten.pop(0) if request.unwritten else FILLER)
                request.length += 1
        self.output = ModelRunnerOutput(req_ids=list(sampled), sampled_token_ids=list(sampled.values()))
        return None if sampled else self.output

    def sample_tokens(self, grammar_output):
        return self.output
