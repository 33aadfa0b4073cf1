import pytest
from real_engines import MODEL, shared_vllm
from support import hub_model

from vocabsmith.tokenizer.hub import fetch


@pytest.fixture
def server(tmp_path_factory):
    """A client of the real vLLM."""
    with shared_vllm(tmp_path_factory) as client:
        yield client


@pytest.fixture(scope="module")
def smol():
    """The folder of the model that it serves."""
    return fetch(hub_model(MODEL))
