"""Each check catches the mistake that it is for."""

import textwrap

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import ltssl
from ltssl.checks import CHECKS, Trial, Violation
from ltssl.methods.simclr import SimCLR


class Detached(ltssl.Plugin):
    def forward(self, batch, out):
        return out.z.detach().square().mean((0, 2))


class Drawing(ltssl.Plugin):
    def forward(self, batch, out):
        return out.z.square().mean((0, 2))

    def update(self, index, out):
        torch.rand(1)


class Counting(SimCLR):
    def __init__(self, setup):
        super().__init__(setup)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, batch):
        self.calls += 1
        return super().forward(batch)


class Forgetful(SimCLR):
    scale = 1.0

    def begin_epoch(self, ctx):
        self.scale *= 0.5

    def forward(self, batch):
        out = super().forward(batch)
        return ltssl.Output(out.loss * self.scale, out.z)


class Branching(SimCLR):
    def forward(self, batch):
        out = super().forward(batch)
        return ltssl.Output(out.loss * 2 if out.loss.mean() > 1 else out.loss, out.z)


class Unmoved(SimCLR):
    def __init__(self, setup):
        super().__init__(setup)
        self.weights = torch.ones(128)

    def forward(self, batch):
        out = super().forward(batch)
        return ltssl.Output(out.loss, out.z * self.weights)


class Late(ltssl.Plugin):
    def __init__(self, setup):
        super().__init__(setup, start=0.5)

    def forward(self, batch, out):
        return (out.z * torch.rand(())).square().mean((0, 2))


class OwnCrops(SimCLR):
    def __init__(self, setup):
        super().__init__(setup)
        self.small = setup.augment.but(crop_area=(0.05, 0.14))

    def views(self, images, index):
        return self.small(images, 2)


class OwnTeacher(ltssl.Method):
    """It masks with its own draws, and evaluates its teacher by making that the backbone."""

    def __init__(self, setup):
        super().__init__(setup)
        self.student, self.teacher = setup.backbone, ltssl.Teacher(setup.backbone)
        self.backbone, self.head = self.teacher[0], torch.nn.Linear(self.student.embed_dim, setup.dim)

    def forward(self, batch):
        z = ltssl.encode(batch.views * torch.rand_like(batch.views), self.student, self.head)
        return ltssl.Output((z - ltssl.encode(batch.views, self.teacher)).square().mean((0, 2)), z)


def test_a_method_is_checked_on_the_backbone_that_it_needs(cli, register, monkeypatch):
    chosen = {name: CHECKS[name] for name in ("gradients", "two_ranks")}
    monkeypatch.setattr("ltssl.checks.CHECKS", chosen)
    command = "check", "--method", register(ltssl.METHODS, "taught", OwnTeacher)
    assert "embed_dim'\nIf it needs another network, pass --backbone" in cli(*command, status=1).err
    said = cli(*command, "--backbone", "small_vit").out
    assert "ok       The method's gradient" in said and "draws random numbers" in said
    assert "MAE masks patches" in cli("check", "--method", "mae", "--backbone", "cifar_resnet", status=1).err
    assert Trial.of("dino", "s2la", backbone="small_vit").config["backbone"]["depth"] == 1
    CHECKS["gradients"](Trial.of("mae", {"type": "s2la", "bins": 8}, backbone="test_vit"))


class Reentrant(SimCLR):
    def embed(self, views):
        features = ltssl.encode(views, self.backbone)
        return checkpoint(self.projector, features.flatten(0, 1), use_reentrant=True).unflatten(0, (2, -1))


@pytest.mark.parametrize(
    ("kind", "check", "advice"),
    [
        (Detached, "gradients", "plug-in's loss gives the backbone no gradient"),
        (Drawing, "zero_weight", "Generator"),
        (Counting, "pure_forward", "method.calls"),
        (Forgetful, "resuming", "buffers"),
        (Forgetful, "replaying", "Scheduled"),
        (Branching, "compiling", "the method's forward"),
        (Branching, "replaying", "wait for the GPU"),
        (Branching, "on_device", "waits for the device"),
        (
            Unmoved,
            "on_device",
            r"test_checks.py, line \d+: aten.mul.Tensor takes a tensor that is on the host",
        ),
        (Late, "on_device", "draws on the host"),
        (OwnCrops, "streaming", "declare_views"),
        (Reentrant, "loss_scaling", "use_reentrant=False"),
    ],
)
def test_mistake_is_caught(register, kind, check, advice):
    if issubclass(kind, ltssl.Plugin):
        trial = Trial.of("simclr", register(ltssl.PLUGINS, "broken", kind))
    else:
        trial = Trial.of(register(ltssl.METHODS, "broken", kind), "s2la")
    with pytest.raises(Violation, match=advice):
        CHECKS[check](trial)


def test_the_command_reports_every_check(cli, register, monkeypatch):
    monkeypatch.setattr("ltssl.checks.CHECKS", {name: CHECKS[name] for name in ("pure_forward", "gradients")})
    result = cli("check", "--method", register(ltssl.METHODS, "counting", Counting), status=1)
    assert "1 of 2 checks failed.\nFAILED   A forward pass" in result.err
    assert "ok       The method's gradient" in result.err


@pytest.mark.slow
def test_statistics_of_one_rank_are_caught(cli, tmp_path):
    source = """
        import ltssl

        @ltssl.METHODS.register_module("local_mean")
        class LocalMean(ltssl.Method):
            def forward(self, batch):
                z = ltssl.encode(batch.views, self.backbone)
                return ltssl.Output((z[0] - z[1].mean(0)).square().sum(1), z)
    """
    (tmp_path / "local_mean.py").write_text(textwrap.dedent(source))
    try:
        result = cli("check", "--method", "local_mean", "--custom-imports", "local_mean.py", status=1)
    finally:
        del ltssl.METHODS.module_dict["local_mean"]
    assert "1 of 11 checks failed" in result.err
    assert "FAILED   Two ranks" in result.err


class Halves(ltssl.Plugin):
    def epoch_images(self, ctx, images):
        return images[ctx.number % 2 :: 2]


def test_a_plugin_that_only_chooses_images_needs_no_forward(register):
    trial = Trial.of("simclr", register(ltssl.PLUGINS, "halves", Halves))
    for name in ("gradients", "resuming", "replaying", "on_device"):
        CHECKS[name](trial)


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ({}, "neither `forward` nor `epoch_images`"),
        ({"forward": lambda *_: 1 / 0}, "The plug-in mine cannot"),
    ],
)
def test_a_plugins_mistake_is_not_laid_on_the_backbone(register, members, said):
    with pytest.raises(ltssl.UserError, match=said) as caught:
        ltssl.check(plugin=register(ltssl.PLUGINS, "mine", type("Mine", (ltssl.Plugin,), members)))
    assert "backbone" not in str(caught.value)
