import numpy as np
import pytest
import torch
from support import AGENT, load
from tiny import network

import vocabsmith
from vocabsmith.model.gradients import Gradients
from vocabsmith.tokenizer.loading import load_tokenizer


def test_a_score_is_the_two_norms_worked_out_one_window_at_a_time(model):
    occurrences, loaded = [(np.arange(300, 312), 3, 6), (np.arange(40, 45), 0, 2)], network(model)
    expected = []
    for window, start, stop in occurrences:
        ids = torch.tensor([[*load(model).encode("\n").ids, *window]])
        embedded = loaded.get_input_embeddings()(ids).requires_grad_()
        answer = loaded(inputs_embeds=embedded, labels=ids)
        (answer.loss * len(window)).backward()
        by_logit = answer.logits[0, :-1].softmax(-1) - torch.nn.functional.one_hot(ids[0, 1:], 500)
        expected.append(
            (embedded.grad[0, start + 1 : stop + 1].sum(0).norm() + by_logit[start:stop].sum(0).abs().sum()).item()
        )
    assert Gradients(model, load_tokenizer(model)).scores(occurrences) == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_gradients_choose_the_content_fifth_alone(model, monkeypatch):
    def literals(**options):
        result = vocabsmith.mine(AGENT, tokenizer=model, selector="agentvocab", budget=20, **options)
        return [row.literal for row in result.literals]

    plain, ranked = literals(), literals(model=model)
    assert plain[:16] == ranked[:16] and len(ranked) == 20
    scores = Gradients.scores
    monkeypatch.setattr(Gradients, "scores", lambda *arguments: [-score for score in scores(*arguments)])
    assert not set(literals(model=model)[16:]) & set(ranked[16:])
