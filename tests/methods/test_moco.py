import copy

import pytest
import torch
import torch.nn.functional as F

from ltssl.contract import Batch, Output
from ltssl.methods.moco import MoCo


def test_the_loss_equals_the_released_form_on_sub_batched_keys(make_setup, batch):
    method = MoCo(make_setup(), queue_size=12, key_batches=2)
    queries = F.normalize(method.projector(method.backbone(batch.views[0])))
    keys = torch.empty(8, 128)
    for rows in ([0, 2, 4, 6], [1, 3, 5, 7]):
        keys[rows] = F.normalize(method.key_encoder(batch.views[1, rows]))
    logits = torch.cat([(queries * keys).sum(1, keepdim=True), queries @ method.queue.T], 1) / 0.2
    expected = F.cross_entropy(logits, torch.zeros(8, dtype=torch.long), reduction="none")
    queue, out = method.queue.clone(), method(batch)
    torch.testing.assert_close(out.loss, expected)
    out.loss.mean().backward()
    assert all(parameter.grad is None for parameter in method.key_encoder.parameters())
    assert torch.equal(method.queue, queue)


@pytest.mark.parametrize("size", [2, 3, 7])
def test_a_small_batch_never_leaves_a_key_alone_with_batch_norm(make_setup, batch, size):
    method, sizes = MoCo(make_setup()), []
    method.key_encoder.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    method(Batch(batch.views[:, :size], batch.index[:size]))
    assert sum(sizes) == size and min(sizes) >= 2


@pytest.mark.parametrize("size", [1, 4, 5, 12, 29])
@torch.no_grad()
def test_the_queue_holds_the_newest_keys_at_any_batch_size(make_setup, size):
    method = MoCo(make_setup(), dim=4, queue_size=12)
    history = method.queue.clone()
    for _ in range(5):
        z = torch.randn(2, size, 4)
        method.update(torch.arange(size), Output(torch.zeros(size), z))
        history = torch.cat([history, F.normalize(z[1])])
        torch.testing.assert_close(method.queue.roll(-int(method.pointer), 0), history[-12:])


@torch.no_grad()
def test_the_key_encoder_is_a_moving_average(make_setup, batch):
    method = MoCo(make_setup(), momentum=0.9)
    before = copy.deepcopy(method.key_encoder)
    for parameter in [*method.backbone.parameters(), *method.projector.parameters()]:
        parameter.add_(2)
    method.update(batch.index, method(batch))
    for new, old in zip(method.key_encoder.parameters(), before.parameters(), strict=True):
        torch.testing.assert_close(new, old + 0.2)
