import pytest
import torch

from ltssl.contract import Batch, Epoch
from ltssl.methods.sela import SeLa, equal_partition


def test_the_loss_equals_a_loop_over_heads(make_setup, batch):
    method = SeLa(make_setup(), heads=3, clusters=5)
    out = method(Batch(batch.views[:1], batch.index))
    for feature, index, loss in zip(out.z[0], batch.index, out.loss, strict=True):
        chances = [method.heads[h](feature).softmax(0)[method.labels[h, index]] for h in range(3)]
        torch.testing.assert_close(loss, -sum(p.log() for p in chances) / 3)


def test_labels_start_as_different_equal_partitions(make_setup):
    labels = SeLa(make_setup(), heads=2, clusters=4).labels
    assert [row.bincount().tolist() for row in labels] == [[6] * 4] * 2
    assert not torch.equal(*labels)


@pytest.mark.parametrize(("sharpness", "scale"), [(10, 1), (25, 1), (25, 5)])
def test_skewed_predictions_give_clusters_of_near_equal_size(sharpness, scale):
    logits = torch.randn(800, 8, generator=torch.Generator().manual_seed(0)) + torch.linspace(3, 0, 8)
    assert logits.argmax(1).bincount().max() > 250
    sizes = equal_partition(scale * logits, sharpness, 1000).bincount(minlength=8)
    assert (sizes - 100).abs().max() <= 10


def test_balanced_confident_predictions_are_kept():
    labels = torch.arange(40) % 4
    assert torch.equal(equal_partition(100 * torch.eye(4)[labels], 25, 1000), labels)


@torch.no_grad()
def test_one_head_is_relabelled_each_epoch_in_turn(make_setup):
    method, features = SeLa(make_setup(), heads=3, clusters=4), torch.randn(24, 16)
    for epoch, expected in enumerate([[], [0], [1], [2], [0]]):
        method.labels.fill_(-1)
        method.begin_epoch(Epoch(epoch, 10, lambda backbone: features, None))
        assert [head for head in range(3) if method.labels[head].min() >= 0] == expected
    assert torch.equal(method.labels[0], equal_partition(method.heads[0](features), 10, 1000))


def test_all_heads_are_relabelled_at_quadratically_spaced_times(make_setup):
    method = SeLa(make_setup(), heads=2, relabellings=5)
    due = {epoch: heads for epoch in range(100) if (heads := method.due(Epoch(epoch, 100, None, None)))}
    assert due == dict.fromkeys([4, 16, 36, 64], [0, 1])


@torch.no_grad()
def test_always_relabelling_puts_alike_images_together_from_the_first_epoch(make_setup):
    method = SeLa(make_setup(), heads=3, clusters=4, always_relabel=True)
    features = torch.randn(4, 16).repeat(6, 1)
    for epoch in (0, 1):
        method.labels.copy_(torch.arange(24))
        method.begin_epoch(Epoch(epoch, 2, lambda backbone: features, None))
        assert torch.equal(method.labels, method.labels[:, :4].repeat(1, 6))
