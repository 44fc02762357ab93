import copy
from dataclasses import replace

import pytest
import tiny
import torch
from torch import nn

from ltssl.augment import Augment
from ltssl.augment.rows import static_shapes
from ltssl.checks.recorder import TapeRecorder
from ltssl.config import load_config
from ltssl.data import ArraySet
from ltssl.data.loading import load_splits
from ltssl.device import Placement, Replay
from ltssl.evaluation import Embedder, Subject, measure, protocol_named
from ltssl.evaluation.protocols.finetune import Finetune
from ltssl.evaluation.protocols.knn import quick_knn
from ltssl.evaluation.protocols.transfer import Transfer
from ltssl.evaluation.tuning import finetuned
from ltssl.formats.metrics import values_of
from ltssl.nets import build_backbone
from ltssl.registry import EVALUATORS, entries


@pytest.fixture
def subject():
    config = load_config(tiny.CONFIG)
    torch.manual_seed(0)
    embed = Embedder(Augment(**config["augment"]), Placement())
    return Subject(
        build_backbone(config["backbone"]), load_splits(config["data"]), embed, config["evaluation"], 0
    )


@pytest.mark.parametrize("name", [n for n in entries(EVALUATORS) if protocol_named(n).needs != "balanced"])
def test_a_protocol_leaves_the_backbone_as_it_was_and_repeats(subject, name):
    before = copy.deepcopy(subject.backbone.state_dict())
    subject.settings["sgd_probe"] = {"epochs": 2}
    first = measure(name, subject)
    torch.testing.assert_close(subject.backbone.state_dict(), before, rtol=0, atol=0)
    assert subject.backbone.training and values_of(first.metrics).keys() <= first.declared.keys()
    torch.manual_seed(99)
    assert measure(name, subject).metrics == first.metrics


def test_features_are_each_image_once_and_draw_no_training_randomness(subject):
    images, state = subject.splits.test, torch.get_rng_state()
    features = subject.embed(subject.backbone, images)
    assert torch.equal(torch.get_rng_state(), state)
    with torch.no_grad():
        expected = subject.backbone.eval()((images.images / 255 - 0.3) / 0.3)
    tiny.assert_same_features(features, expected)


@pytest.mark.parametrize(("adjustment", "expected"), [(1, [0.5, 0.5]), (0, [0.9, 0.1])])
def test_logit_adjustment_takes_the_prior_out_of_the_predictions(subject, adjustment, expected):
    blank = ArraySet(torch.zeros(40, 3, 16, 16, dtype=torch.uint8), [0] * 36 + [1] * 4)
    backbone = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    settings = Finetune(epochs=150, batch_size=40, adjustment=adjustment, pad=0, flip=False)
    model = finetuned(backbone, blank, 2, settings, subject.embed, 0)
    assert subject.embed(model, blank)[0].softmax(0).tolist() == pytest.approx(expected, abs=0.01)


def test_transfer_rates_drop_tenfold_at_each_quarter():
    plan = Transfer().plan(6000)
    assert (plan.steps, plan.batch_size) == (40_000, 48)
    for step, head in ((0, 0.1), (9_999, 0.1), (10_000, 0.01), (39_999, 1e-4)):
        assert plan.rates(step) == pytest.approx((head / 10, head))


def test_finetuning_replayed_as_a_graph_equals_eager(subject, monkeypatch):
    monkeypatch.setattr(Replay, "recorder", TapeRecorder())
    graphed = replace(subject, embed=replace(subject.embed, placement=Placement(graph=True)))
    with static_shapes():
        assert measure("finetune", graphed).metrics == measure("finetune", subject).metrics
    assert Replay.recorder.waiting == []


def test_the_monitors_bank_is_capped(subject):
    sizes = []

    def embed(backbone, images, *view, **options):
        sizes.append(len(images))
        return subject.embed(backbone, images, *view, **options)

    embed.placement = subject.embed.placement
    counted, whole = replace(subject, embed=embed), measure("probe", subject).metrics["knn"]["avg"]
    assert quick_knn(counted, 10_000) == quick_knn(counted, "all") == whole != quick_knn(counted, 20)
    assert sizes[::2] == [len(subject.splits.probe)] * 2 + [20]
