"""The general baselines against plain loops over their published formulas."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from ltssl import Epoch, MethodSetup, Teacher, UserError, encode
from ltssl.augment import Augment
from ltssl.engine.trial_pass import made_up_batch
from ltssl.nets.backbones import small_vit
from ltssl.registry import METHODS, lookup

B = 6
LOCAL = dict(local_crops=3, local_view=dict(size=8))


def build(name, setup, **arguments):
    """In a state where the teacher differs from the student."""
    method = lookup(METHODS, name)(setup, **arguments)
    for parameter in method.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return method, made_up_batch(method, torch.arange(B))


def vit_setup():
    torch.manual_seed(0)
    return MethodSetup(16, 24, 10, 0, None, 0, False, small_vit(16, 4, 16, 1, 2, "avg"), Augment(size=16))


def array(tensor):
    return tensor.detach().double().numpy()


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def agree(out, expected):
    np.testing.assert_allclose(array(out.loss), np.broadcast_to(expected, B), rtol=2e-4)


def all_crops(method, batch):
    features = torch.cat([encode(views, method.backbone) for views in (batch.views, batch.groups["local"])])
    return array(method.projector(features.flatten(0, 1))).reshape(len(features), B, -1)


def swapped(targets, logits):
    pairs = [(t, s) for t in range(len(targets)) for s in range(len(logits)) if t != s]
    return np.mean([-(targets[t] * np.log(softmax(logits[s]))).sum(1) for t, s in pairs], 0)


def equal_shares(plan):
    for _ in range(3):
        plan = plan / plan.sum(0)
        plan = plan / plan.sum(1, keepdims=True)
    return plan


def test_byol(make_setup):
    method, batch = build("byol", make_setup(), dim=8, hidden=12)
    out = method(batch)
    predicted = unit(array(method.predictor(out.z.flatten(0, 1))).reshape(2, B, 8))
    taught = unit(array(encode(batch.views, method.teacher)))
    agree(out, sum(((predicted[v] - taught[1 - v]) ** 2).sum(1) for v in (0, 1)))


def test_vicreg(make_setup):
    method, batch = build("vicreg", make_setup(), dim=8)
    out = method(batch)
    z = array(out.z)
    expected = 25 * ((z[0] - z[1]) ** 2).mean(1)
    for view in z:
        c = np.cov(view.T)
        expected += 25 * np.mean([max(0, 1 - math.sqrt(c[i, i] + 1e-4)) for i in range(8)])
        expected += sum(c[i, j] ** 2 for i in range(8) for j in range(8) if i != j) / 8
    agree(out, expected)


def test_barlow_twins(make_setup):
    method, batch = build("barlow_twins", make_setup(), dim=8, redundancy=0.3)
    out = method(batch)
    a, b = ((view - view.mean(0)) / np.sqrt(view.var(0) + 1e-5) for view in array(out.z))
    c = [[a[:, i] @ b[:, j] / B for j in range(8)] for i in range(8)]
    terms = [(1 - c[i][i]) ** 2 if i == j else 0.3 * c[i][j] ** 2 for i in range(8) for j in range(8)]
    agree(out, 0.1 * sum(terms))


@pytest.mark.parametrize("epoch", [0, 5])
def test_swav(make_setup, epoch):
    arguments = dict(dim=8, hidden=12, prototypes=5, queue_size=9, queue_start=0.5, **LOCAL)
    method, batch = build("swav", make_setup(), **arguments)
    earlier = [method(made_up_batch(method, batch.index)) for _ in range(2)]
    with torch.no_grad():
        for out in earlier:
            method.update(batch.index, out)
    method.begin_epoch(Epoch(epoch, 10, None, None))
    z, prototypes = all_crops(method, batch), unit(array(method.prototypes.weight)).T
    queue = np.concatenate([array(earlier[1].z), array(earlier[0].z)], 1)[:, : 9 if epoch else 0]
    codes = [equal_shares(np.exp(unit(np.vstack([z[v], queue[v]])) @ prototypes / 0.05))[:B] for v in (0, 1)]
    agree(method(batch), swapped(codes, unit(z) @ prototypes / 0.1))


def test_dino_and_its_centre(make_setup):
    method, batch = build("dino", make_setup(), dim=8, hidden=12, prototypes=5, momentum=0.7, **LOCAL)
    centre = array(method.centre.normal_(0, 0.1))
    taught = array(encode(batch.views, method.teacher))
    logits = unit(all_crops(method, batch)) @ unit(array(method.prototypes.weight)).T / 0.1
    out = method(batch)
    agree(out, swapped(softmax((taught - centre) / 0.04), logits))
    assert out.z.shape == (2, B, 8)
    wanted = 0.7 * method.teacher[0].conv1.weight + 0.3 * method.backbone.conv1.weight
    with torch.no_grad():
        method.update(batch.index, out)
    np.testing.assert_allclose(method.centre, 0.9 * centre + 0.1 * taught.mean((0, 1)), atol=1e-6)
    torch.testing.assert_close(method.evaluated_network().conv1.weight, wanted)


def test_frozen_prototypes_start_to_learn(make_setup):
    method, batch = build("dino", make_setup(), dim=8, hidden=12, prototypes=5, frozen=0.2)
    for epoch in range(3):
        method.prototypes.learning.advance(epoch)
        gradient = torch.autograd.grad(method(batch).loss.sum(), method.prototypes.weight)[0]
        assert bool(gradient.any()) == (epoch == 2)


def visible_tokens(vit, image, kept):
    """The encoder's output on a sequence that was cut by hand."""
    tokens = vit._pos_embed(vit.patch_embed(image[None]))
    return vit.norm(vit.blocks(tokens[:, [0, *(1 + place for place in kept)]]))[0]


@pytest.mark.parametrize(("power", "reverse"), [(0, False), (0.25, False), (0.25, True)])
def test_msn(power, reverse):
    arguments = dict(dim=8, hidden=12, prototypes=5, drop=0.25, power=power, reverse_kl=reverse, **LOCAL)
    method, batch = build("msn", vit_setup(), **arguments)
    kept = [sorted(np.argsort(noise)[:12].tolist()) for noise in batch.noise.numpy()]
    features = [
        visible_tokens(method.backbone, *pair)[1:].mean(0) for pair in zip(batch.views[0], kept, strict=True)
    ]
    features += method.backbone(batch.groups["local"].flatten(0, 1))
    prototypes = unit(array(method.prototypes.weight)).T
    p = softmax(unit(array(method.projector(torch.stack(features)))) @ prototypes / 0.1).reshape(4, B, 5)
    target = softmax(unit(array(method.teacher(batch.views[1]))) @ prototypes / 0.1) ** 4
    target /= target.sum(1, keepdims=True)
    target = target if power else equal_shares(target)
    prior = np.arange(1, 6) ** -float(power) / (np.arange(1, 6) ** -float(power)).sum()
    first, second = (prior, p.mean((0, 1))) if reverse else (p.mean((0, 1)), prior)
    agree(method(batch), -(target * np.log(p)).sum(2).mean(0) + (first * np.log(first / second)).sum())


def test_mae():
    method, batch = build("mae", vit_setup(), decoder_width=8, decoder_depth=1, decoder_heads=2)
    out, losses = method(batch), []
    for i, image in enumerate(batch.views[0]):
        kept = sorted(np.argsort(batch.noise[i].numpy())[:4].tolist())
        tokens = visible_tokens(method.backbone, image, kept)
        torch.testing.assert_close(out.z[0, i], tokens[1:].mean(0))
        seen = method.entry(tokens)
        grid = [seen[1 + kept.index(n)] if n in kept else method.blank for n in range(16)]
        sequence = torch.cat([seen[:1], torch.stack(grid) + method.positions])
        drawn, errors = array(method.pixels(method.decoder(sequence[None]))[0, 1:]), []
        for n in set(range(16)) - set(kept):
            patch = array(image[:, n // 4 * 4 :, n % 4 * 4 :][:, :4, :4]).ravel()
            errors.append((drawn[n] - (patch - patch.mean()) / math.sqrt(patch.var(ddof=1) + 1e-6)) ** 2)
        losses.append(np.mean(errors))
    agree(out, losses)


@pytest.mark.parametrize("name", ["mae", "msn"])
def test_masking_refuses_a_convolutional_network(make_setup, name):
    with pytest.raises(UserError, match="the backbone is a ResNet. .* set backbone=small_vit"):
        build(name, make_setup())


def test_msn_for_any_backbone_drops_patches_only_where_there_are_some(make_setup):
    def loss(setup, **arguments):
        torch.manual_seed(0)
        method, batch = build("msn", setup(), dim=8, hidden=12, prototypes=5, **arguments)
        return method(batch).loss

    assert torch.equal(loss(make_setup, drop=0.5, any_backbone=True), loss(make_setup, drop=0))
    assert torch.equal(loss(vit_setup, drop=0.5, any_backbone=True), loss(vit_setup, drop=0.5))
    assert not torch.equal(loss(vit_setup, drop=0.5), loss(vit_setup, drop=0))


@pytest.mark.parametrize("momentum", [0.75, torch.tensor(0.75)])
def test_a_teacher_is_a_frozen_moving_average(momentum):
    student = nn.Linear(1, 1)
    nn.init.zeros_(student.weight)
    teacher = Teacher(student)
    nn.init.ones_(student.weight)
    for step in (1, 2):
        teacher.follow(momentum)
        assert float(teacher[0].weight) == pytest.approx(1 - 0.75**step)
    assert list(teacher.state_dict()) == ["0.weight", "0.bias"]
    assert not teacher(torch.ones(1)).requires_grad and student.weight.requires_grad
