"""Training and fine-tuning from weights."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import timm
import tiny
import torch
from torch import nn

import ltssl
from ltssl.config import Overrides, dump, load_config
from ltssl.config.plan import Plan
from ltssl.config.recipes import describe_presets
from ltssl.config.stored import as_begun
from ltssl.data.loading import load_splits
from ltssl.device import Placement
from ltssl.engine.building import build_learner
from ltssl.engine.loop import EpochLoop
from ltssl.errors import UserError
from ltssl.formats import read_record
from ltssl.leaderboard.sharing import share
from ltssl.methods.simclr import SimCLR
from ltssl.nets import build_backbone
from ltssl.nets.adapt import Adapt

NET = {"type": "cifar_resnet", **tiny.CONFIG["backbone"], "layers": (1, 1, 1, 1)}
WARM = tiny.CONFIG | {"epochs": 2, "backbone": NET | {"checkpoint": "start.pth"}}


@pytest.fixture
def start(cli):
    torch.save(weights := build_backbone(NET).state_dict(), "start.pth")
    return weights


def moved(before, after):
    return {key.split(".")[0] for key in before if not torch.equal(before[key], after[key])}


def test_the_last_blocks_and_all_after_them_train():
    net = timm.create_model("vit_small_patch14_dinov2", depth=4, embed_dim=24, img_size=28)
    Adapt(blocks=2).freeze(net, 28)
    trained = {key[:8] for key, weight in net.named_parameters() if weight.requires_grad}
    assert trained == {"blocks.2", "blocks.3", "norm.wei", "norm.bia"}
    needs = []
    for block in net.blocks:
        block.register_forward_hook(lambda *call: needs.append(call[2].requires_grad))
    net(torch.randn(2, 3, 28, 28))
    assert needs == [False, False, True, True]


@pytest.mark.parametrize(("name", "first"), [("regnetx_002", "s4.b4."), ("resnet18", "layer3.0.")])
def test_a_block_is_more_than_a_convolution_and_its_norm(name, first):
    Adapt().freeze(net := timm.create_model(name, num_classes=0), 32)
    assert next(key for key, weight in net.named_parameters() if weight.requires_grad).startswith(first)


def test_layers_count_in_the_order_in_which_they_run():
    class Backwards(nn.Module):
        def __init__(self):
            super().__init__()
            self.last, self.first = nn.Linear(4, 4), nn.Conv2d(3, 4, 8)

        def forward(self, images):
            return self.last(self.first(images).flatten(1))

    Adapt(blocks=1).freeze(net := Backwards(), 8)
    assert net.last.weight.requires_grad and not net.first.weight.requires_grad


@pytest.mark.parametrize("method", ["simclr", "byol", "moco"])
def test_the_head_settles_and_then_the_last_blocks_move_slowly(start, method):
    config = load_config(WARM | {"adapt": {"blocks": 2, "settle": 0.5}}, Overrides(method=method))
    splits = load_splits(config["data"])
    loop = EpochLoop(Plan.of(config), splits, build_learner(config, splits, Placement()))
    head = {key: value.clone() for key, value in loop.learner.state_dict().items() if "backbone" not in key}
    loop.run_epoch()
    copies = [net for net in loop.learner.modules() if type(net) is type(loop.learner.method.backbone)]
    assert len(copies) == (1 if method == "simclr" else 2)
    assert not any(moved(start, net.state_dict()) for net in copies) and moved(
        head, loop.learner.state_dict()
    )
    loop.epoch += 1
    loop.run_epoch()
    assert all(moved(start, net.state_dict()) == {"layer3", "layer4"} for net in copies)
    after = copies[0].state_dict()
    assert all(torch.equal(start[key], after[key]) for key in start if "running" in key)
    assert max((start[key] - after[key]).abs().max() for key in start) < 2 * Adapt().lr * len(loop.feed)


@pytest.mark.parametrize(
    "name", ["simclr_folder", "moco_cifar10_lt", "bcl_s2la_imagenet_lt", "byol_digits_lt"]
)
def test_every_recipe_is_gentle_and_the_users_settings_win(start, name):
    def resolved(**options):
        return load_config(name, Overrides(options={"backbone": WARM["backbone"], **options}))

    config = resolved()
    assert (config["optimizer"]["type"], config["optimizer"]["lr"], config["epochs"]) == ("adamw", 1e-3, 5)
    assert Adapt(**config["adapt"]) == Adapt() and load_config(config) == config
    own = resolved(**{"optimizer.lr": 0.01, "adapt.blocks": "all", "epochs": 3})
    assert (own["optimizer"]["lr"], own["adapt"]["blocks"], own["epochs"]) == (0.01, "all", 3)
    assert resolved(adapt=None)["optimizer"] == load_config(name)["optimizer"]


def test_a_recipe_that_names_weights_keeps_its_own_values(start):
    Path("warm.py").write_text(f"recipe = 'digits_lt'\nepochs = 7\nbackbone = {WARM['backbone']!r}\n")
    config = load_config({"recipe": "warm.py"})
    assert (config["epochs"], config["optimizer"]["type"]) == (7, "adamw")
    presets = {"dino": {"arguments": {"momentum": 0.7}}}
    tiny.write("mine.py", {"recipe": "warm.py", "optimizer": {"lr": 0.005}}, method_presets=presets)
    config = load_config({"recipe": "mine.py", "method": "dino"})
    assert (config["epochs"], config["optimizer"]["lr"], config["method"]["momentum"]) == (7, 0.005, 0.7)


def test_a_recipe_says_how_it_starts_from_weights_also_for_a_users_method(start, register):
    register(ltssl.METHODS, "mine", type("Mine", (SimCLR,), {}))
    presets = {"mine": {"arguments": {"temperature": 0.7}, "adapt": {"blocks": 1}}}
    own = {"method": "mine", "epochs": 9, "adapt": {"lr": 0.003}, "method_presets": presets}
    tiny.write("ours.py", {"recipe": "digits_lt", "from_weights": own})
    warm = {"recipe": "ours.py", "backbone": WARM["backbone"]}
    config = load_config(warm)
    assert (config["method"]["type"], config["method"]["temperature"], config["epochs"]) == ("mine", 0.7, 9)
    assert Adapt(**config["adapt"]) == Adapt(1, 0.003)
    assert Adapt(**config["evaluation"]["finetune"]["adapt"]) == Adapt(lr=0.003)  # as for any other method
    assert config["optimizer"]["type"] == "adamw" and load_config(config) == config
    other = load_config(warm | {"method": "dino", "epochs": 3})
    assert (other["method"]["head_norm"], other["epochs"], other["adapt"]["blocks"]) == (True, 3, 4)
    assert load_config({"recipe": "ours.py"})["epochs"] == load_config(warm | {"adapt": None})["epochs"] == 60
    assert load_config({"recipe": "ours.py"})["method"]["type"] == "simclr"


def test_specimens_starts_any_network_with_msn_and_leaves_other_methods_gentle(start):
    warm = Overrides(options={"backbone": WARM["backbone"]})
    config = load_config("specimens", warm)
    assert (config["name"], config["epochs"], config["adapt"]["blocks"]) == ("msn_specimens", 5, 12)
    assert config == load_config("msn_specimens", warm)
    assert Adapt(**load_config("simclr_specimens", warm)["adapt"]) == Adapt()
    assert config["evaluation"] == load_config("simclr_specimens", warm)["evaluation"]
    assert "adapt, augment, batch_size, epochs" in next(describe_presets(config))
    assert "change method." in next(describe_presets(load_config("sela_specimens", warm)))  # the gentle one
    wrapped = load_config("specimens", replace(warm, method="rwsam"))
    assert wrapped == load_config("msn_specimens", replace(warm, method="rwsam"))
    of_a_file = load_config(
        "specimens", Overrides(options={"backbone.checkpoint": "start.pth", "adapt": None})
    )
    assert (of_a_file["backbone"]["name"], of_a_file["method"]["any_backbone"]) == ("resnet18", True)
    small = {"data": {"type": "digits_lt", "subsample": 0.25}, "augment.size": 16, "batch_size": 32}
    ltssl.train("specimens", work_dir="run", cfg_options=warm.options | small | {"epochs": 2})
    ltssl.export("run", "trained.safetensors")
    trained, _ = ltssl.load_backbone("trained.safetensors")
    assert {"layer1", "layer4"} <= moved(start, trained.state_dict())


def test_a_teacher_keeps_up_unless_the_user_or_a_recipe_for_the_weights_says_otherwise(start):
    def method(source="dino_cifar100_lt", **options):
        return load_config(source, Overrides(options={"backbone": WARM["backbone"], **options}))["method"]

    assert method()["momentum"] == method("msn_cifar100_lt")["momentum"] == 0.9
    assert method(**{"method.momentum": 0.5})["momentum"] == 0.5
    assert method(adapt=None) == load_config("dino_cifar100_lt")["method"] != method()
    presets = {"dino": {"arguments": {"momentum": 0.7}}}
    recipe = tiny.write(
        "warm.py", {"recipe": "cifar100_lt", "backbone": WARM["backbone"]}, method_presets=presets
    )
    own = load_config({"recipe": recipe, "method": "dino"})["method"]
    assert own["momentum"] == 0.7 and own["head_norm"]


@pytest.mark.parametrize(
    ("own", "still"), [({}, 21), ({"adapt.settle_steps": 0}, 5), ({"adapt.settle": 0.9}, 28)]
)
def test_dinos_head_gets_twenty_steps_alone_in_a_short_run(start, own, still):
    config = load_config(WARM | {"method": "dino", "plugins": []}, Overrides(options=own))
    rates = [Adapt(**config["adapt"]).rate(step / 30, 30) for step in range(30)]
    assert rates.count(0) == still and load_config(config) == config
    assert load_config(WARM)["adapt"]["settle_steps"] == 0


def test_the_backbone_stays_until_the_head_has_had_its_steps(start):
    config = load_config(WARM)
    splits = load_splits(config["data"])
    for left, expected in (1, set()), (2, {"layer1", "layer2", "layer3", "layer4"}):
        config["adapt"]["settle_steps"] = 2 * (len(splits.train) // config["batch_size"]) - left
        loop = EpochLoop(Plan.of(config), splits, build_learner(config, splits, Placement()))
        assert moved(start, loop.run().backbone.state_dict()) == expected


def test_dinos_new_head_does_not_collapse(start):
    def last_epoch(**arguments):
        config = {"recipe": "folder", "data": {"type": "digits_lt"}, "backbone": WARM["backbone"]}
        small = {"type": "dino", "hidden": 256, "prototypes": 512, "local_crops": 0, "local_view": None}
        config = load_config(
            config | {"augment": {"size": 16}, "batch_size": 64, "method": small | arguments}
        )
        splits = load_splits(config["data"])
        loop = EpochLoop(Plan.of(config), splits, build_learner(config, splits, Placement()))
        loop.run()
        return loop.history[-1]

    assert last_epoch()["spread"] > 0.3
    assert last_epoch(momentum=0.996, centre_momentum=0.9, head_norm=False)["spread"] < 0.1


def test_a_stored_dino_run_keeps_its_teacher_and_prototypes(start):
    def loaded(**options):
        return load_config("dino_folder", Overrides(options={"backbone": WARM["backbone"], **options}))

    begun = loaded(adapt=None, **{"method.prototypes": 65536})
    saved = {key: value for key, value in begun.items() if key != "adapt"}
    assert as_begun(loaded(), [], {"config": saved})["method"] == begun["method"] != loaded()["method"]


def test_adapt_without_weights_is_refused():
    with pytest.raises(UserError, match="--pretrained"):
        load_config(tiny.CONFIG | {"adapt": {"blocks": 2}})


def test_a_stored_run_that_trained_all_layers_goes_on_so(start):
    record = ltssl.train(WARM | {"adapt": None}, work_dir="run")
    saved = torch.load("run/checkpoint.pth")
    del saved["config"]["adapt"], saved["given"]
    torch.save(saved, "run/checkpoint.pth")
    assert ltssl.train(WARM, work_dir="run", resume=True) == record
    again = load_config("run/result.json", Overrides(options={"backbone.checkpoint": "start.pth"}))
    assert again["adapt"] is None
    with pytest.raises(UserError, match="only the digest.*backbone.checkpoint=FILE"):
        load_config("run/result.json")


def test_a_stored_run_keeps_the_student_that_it_began_with(start):
    teacher = load_config(WARM, Overrides(options={"backbone.prefix": "teacher"}))
    assert as_begun(teacher, [], {"config": load_config(WARM)}) == load_config(WARM)


def test_the_verdict_is_against_the_runs_own_start(start, cli):
    tiny.write("warm.py", WARM)
    tiny.write("cold.py", WARM | {"backbone": NET})
    cli("evaluate", "untrained", "--config", "cold.py", "--work-dir", "used")
    clean, used = (cli("train", "warm.py", "--work-dir", name).out for name in ("clean", "used"))
    assert (
        re.findall(r".*(?:helped|hurt|cannot tell).*", used)
        == re.findall(r".*(?:helped|hurt|cannot tell).*", clean)
        != []
    )


def test_a_printed_config_makes_way_for_a_gentle_start(start):
    Path("printed.py").write_text(dump(load_config(tiny.CONFIG | {"backbone": NET, "epochs": 3})))
    config = load_config("printed.py", Overrides(options={"backbone.checkpoint": "start.pth"}))
    assert (config["epochs"], config["optimizer"]["type"]) == (3, "adamw")
    assert config["backbone"]["channels"] == list(NET["channels"])


def test_fine_tuning_is_gentle_too(start, monkeypatch):
    from ltssl.evaluation import tuning

    tuned, plain = [], tuning.finetuned
    monkeypatch.setattr(tuning, "finetuned", lambda *given: tuned.append(plain(*given)) or tuned[-1])
    options = {"evaluation.finetune.epochs": 2, "adapt.blocks": 1}
    ltssl.evaluate("start.pth", config=WARM, protocol="finetune", cfg_options=options)
    after = tuned[0][0].state_dict()
    assert moved(start, after) == {"layer4"}
    assert max((start[key] - after[key]).abs().max() for key in start) < 0.01


def test_a_run_from_weights_ends_with_a_verdict_on_its_start(start, cli):
    out = cli("train", tiny.write("warm.py", WARM), "--work-dir", "run").out
    assert "(its starting weights may have seen labels)" in out and "(uses labels)" not in out
    before = ltssl.evaluate("start.pth", config=WARM)["metrics"]["logistic"]
    after = read_record("run/result.json")["metrics"]["logistic"]
    rows = {line.split()[0]: line.split() for line in out.partition("Against the starting")[2].splitlines()}
    for title, key in ("Avg", "avg"), ("Few", "few"):
        shown = [float(cell) for cell in rows[title][2:5]]
        assert shown == pytest.approx([before[key], after[key], after[key] - before[key]], abs=0.006)
    assert f"{before['avg']:.2f}" in cli("leaderboard", "run").out


@pytest.mark.parametrize(
    ("method", "said"), [("simclr", "Its weights may have"), ("supervised", "It used labels")]
)
def test_the_page_says_where_labels_entered(start, cli, method, said):
    ltssl.train(WARM | {"method": method, "plugins": [], "epochs": 1}, work_dir="run")
    cli("report", "run", "--out", "report.html")
    assert said in Path("report.html").read_text()


@pytest.mark.parametrize("source", ["run", "run/checkpoint.pth"])
def test_another_protocol_scores_the_start_too(start, cli, source):
    ltssl.train(WARM, work_dir="run")
    out = cli("evaluate", source, "--protocol", "logistic").out
    before = ltssl.evaluate("start.pth", config=WARM, protocol="logistic")["metrics"]["logistic"]["avg"]
    heading, _, first, *_ = out.partition("Against the starting")[2].splitlines()
    assert "logistic" in heading and first.split()[2] == f"{before:.2f}"


def test_a_sweep_scores_the_start_by_each_protocol(start):
    ltssl.sweep({"config": WARM, "protocols": ["logistic"]}, work_dir="sweep")
    records = [read_record(path) for path in Path("sweep").glob("*/*/evaluations/logistic-????????.json")]
    assert sorted(record["config"]["epochs"] for record in records) == [0, 2]


def test_a_run_is_evaluated_without_its_starting_weights(start, cli):
    ltssl.train(WARM, work_dir="run")
    Path("start.pth").unlink()
    said = cli("evaluate", "run", "--protocol", "logistic")
    assert "ogistic regression" in said.out and "Against" not in said.out
    assert "starting weights were not scored" in said.err


def test_other_weights_under_the_starts_name_are_not_scored_as_the_start(start, cli):
    ltssl.train(WARM, work_dir="run")
    torch.save({key: 2 * value for key, value in start.items()}, "start.pth")
    assert "no longer holds the weights" in cli("evaluate", "run", "--protocol", "knn").err
    assert len(list(Path("run/evaluations").glob("knn-*.json"))) == 1


def test_seeds_in_one_folder_each_get_their_own_verdict(start, cli):
    for seed in 0, 1:
        ltssl.train(WARM | {"adapt": {"lr": 0.01}}, work_dir=f"run{seed}", seed=seed)
        summary, _, verdict = cli(
            "evaluate", f"run{seed}", "--protocol", "knn", "--work-dir", "both"
        ).out.partition("Against")
        assert verdict.splitlines()[2].split()[3] == re.search(r"kNN.* ([\d.]+)\n", summary)[1]
    again = cli("evaluate", "run0", "run1", "--protocol", "knn", "--work-dir", "each").out
    assert "start" in again.partition("Give these")[0]
    assert (
        "Scoring the starting" not in cli("evaluate", "run1", "--protocol", "knn", "--work-dir", "both").err
    )


def test_a_sweep_fits_and_shares_its_start_once(start, monkeypatch):
    from ltssl.evaluation.protocols import logistic

    fits, fit = [], logistic.fit_logistic
    monkeypatch.setattr(logistic, "_LATEST", {})
    monkeypatch.setattr(logistic, "fit_logistic", lambda *a, **k: fits.append(1) or fit(*a, **k))
    options = {"evaluation.logistic.strengths": [1]}
    ltssl.sweep({"config": WARM, "grid": {"adapt.lr": [0.01, 0.02]}, "options": options}, work_dir="sweep")
    assert len(fits) == 3
    assert len(share("sweep", Path("shared"))) == 3 and not share("sweep", Path("shared"))


def test_sela_trains_no_starting_weights_on_random_labels(start):
    from_weights = Overrides(options={"backbone": WARM["backbone"]})
    assert load_config("sela_digits_lt", from_weights)["method"]["always_relabel"]
    assert not load_config("sela_digits_lt")["method"]["always_relabel"]
