"""Serve requests through SGLang's own `UnifiedRadixCache`, allocators and `Req`. It runs in the engines' environment.

Each of the `cases` that it reads is a page size, a capacity in tokens, and requests as (tenant, prompt, output). It
prints each request's cached tokens. Only the loop is ours: it makes the calls that SGLang's scheduler makes for one
request at a time. An output is what is fed back, so the model wrote one token more.

Since importing SGLang is slow, it also encodes a `text` as SGLang would for each of some tokenizers' `folders`.
"""

import json
import sys
from array import array

import torch
import without_images  # noqa: F401
from sglang.srt.hf_transformers.tokenizer import get_tokenizer
from sglang.srt.managers.req import Req
from sglang.srt.managers.req_types import FINISH_LENGTH
from sglang.srt.mem_cache import allocation
from sglang.srt.mem_cache.allocator import PagedTokenToKVPoolAllocator, TokenToKVPoolAllocator
from sglang.srt.mem_cache.cache_init_params import CacheInitParams
from sglang.srt.mem_cache.common import checkpoint_kv_cache, release_kv_cache
from sglang.srt.mem_cache.memory_pool import ReqToTokenPool
from sglang.srt.mem_cache.static_kv_storage import kv_storage_of
from sglang.srt.mem_cache.unified_cache.component_type import ComponentType
from sglang.srt.mem_cache.unified_radix_cache import UnifiedRadixCache
from sglang.srt.sampling.sampling_params import SamplingParams
from sglang.srt.server_args import ServerArgs, set_global_server_args_for_scheduler
from sglang.test.tree_slots import tree_slots_of


class PagesOnCpu(PagedTokenToKVPoolAllocator):
    """SGLang's allocator of pages. Its two GPU kernels, which only list the slots of the pages taken, are replaced."""

    def alloc_extend(self, prefix_lens, prefix_lens_cpu, seq_lens, seq_lens_cpu, last_loc, count):
        return self.alloc(-(-count // self.page_size) * self.page_size)[:count]

    def alloc_decode(self, seq_lens, seq_lens_cpu, last_loc):
        starts_a_page = (int(seq_lens) - 1) % self.page_size == 0
        return self.alloc(self.page_size)[:1] if starts_a_page else last_loc + 1


class Scheduler:
    def __init__(self, page_size, capacity):
        set_global_server_args_for_scheduler(ServerArgs(model_path="dummy", page_size=page_size))
        self.page_size = page_size
        self.rows = ReqToTokenPool(size=1, row_width=capacity + page_size, device="cpu", enable_memory_saver=False)
        pool = {"size": capacity, "dtype": torch.float32, "device": "cpu", "kvcache": None, "need_sort": False}
        self.allocator = TokenToKVPoolAllocator(**pool) if page_size == 1 else PagesOnCpu(page_size=page_size, **pool)
        self.cache = UnifiedRadixCache(
            CacheInitParams(
                disable=False,
                req_to_token_pool=self.rows,
                token_to_kv_pool_allocator=self.allocator,
                page_size=page_size,
                tree_slots=tree_slots_of([ComponentType.FULL]),
            )
        )

    def serve(self, tenant, prompt, output):
        settings = SamplingParams(max_new_tokens=len(output) + 1)
        request = Req("request", "", array("q", prompt), settings, cache_salt=tenant)
        request.init_next_round_input(self.cache)
        cached = request.prefix_len
        request.lock = self.cache.lock(request.last_node)
        self.prefill(request, cached, len(prompt))
        for step, token in enumerate(output):
            request.output_ids.append(token)
            if step == 0:
                checkpoint_kv_cache(request, self.cache)
            self.decode(request, len(prompt) + step)
        request.output_ids.append(0)
        request.finished_reason = FINISH_LENGTH(len(output) + 1)
        release_kv_cache(request, self.cache, checkpoint=True)
        return cached

    def prefill(self, request, start, stop):
        prefix = self.cache.prefix_device_indices(request)
        storage = kv_storage_of(self.rows, self.allocator)
        allocation.alloc_req_slots(storage, self.allocator.state, [request], self.cache)
        if self.page_size == 1:
            slots = allocation.alloc_token_slots(self.cache, stop - start)
        else:
            starts, stops = torch.tensor([start]), torch.tensor([stop])
            slots = allocation.alloc_paged_token_slots_extend(
                self.cache, starts, starts, stops, stops, prefix[-1:], stop - start
            )
        self.rows.req_to_token[request.kv.req_pool_idx, :stop] = torch.cat([prefix, slots])
        request.kv.set_row_len(stop)
        request.extend_end = stop

    def decode(self, request, position):
        row = self.rows.req_to_token[request.kv.req_pool_idx]
        if self.page_size == 1:
            slot = allocation.alloc_token_slots(self.cache, 1)
        else:
            length = torch.tensor([position + 1])
            slot = allocation.alloc_paged_token_slots_decode(self.cache, length, length, row[position - 1 : position])
        row[position] = int(slot)
        request.kv.allocate_decode(1)


def hits(page_size, capacity, requests):
    scheduler = Scheduler(page_size, capacity)
    return [scheduler.serve(*request) for request in requests]


if __name__ == "__main__":
    question = json.load(sys.stdin)
    answer = {
        "core": type(Scheduler(1, 8).cache.tree_core).__name__,
        "hits": [hits(*case) for case in question["cases"]],
        "ids": [
            get_tokenizer(folder).encode(question["text"], add_special_tokens=False) for folder in question["folders"]
        ],
    }
    print(json.dumps(answer))
