"""Masks from a segmentation model: a small DeepLabv3, which is trained here on rendered scenes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import camnet
from camnet.experiments.benchmarks.video import courtyard
from camnet.experiments.detect import SimulatedMasks
from camnet.scenarios.io.segmentation import Segmenter
from camnet.scenarios.schema.scenario import Silhouettes
from camnet.scenarios.writing import to_toml

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

SIZE, FRAMES, CROP = (320, 240), 4, 96


def rendered(seed):
    """A scenario, and its pictures and labels: people are reddish, and a bluish thing is a car."""
    scenario = courtyard(SIZE, {"time.steps": FRAMES, "seed": seed, "targets.count": 4})
    clean = scenario.model_copy(update={"silhouettes": Silhouettes()})
    masks = [np.array(each) for _, each in SimulatedMasks(clean).masks(range(FRAMES))]
    labels = np.where(masks, 2, np.roll(masks, 50, axis=3))
    colours = np.array([[130, 130, 130], [60, 60, 160], [160, 60, 60]])[labels]
    noise = np.random.default_rng(seed).integers(-40, 40, colours.shape)
    return clean, (colours + noise).astype(np.uint8), labels


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The folder of a model whose processor, like the pretrained one's, would crop pictures."""
    _, pictures, labels = rendered(seed=1)
    processor = transformers.MobileNetV2ImageProcessorPil(size={"shortest_edge": 2 * SIZE[1]})
    inputs = processor(list(pictures[0]), do_center_crop=False, return_tensors="pt")["pixel_values"]
    labels = torch.from_numpy(labels[0].repeat(2, 1).repeat(2, 2)).long()
    torch.manual_seed(0)

    def batches(count, things=labels.nonzero()):  # noqa: B008
        for _ in range(count):
            spots = things[torch.randint(len(things), (4,))]
            spots[:, 1:] = (spots[:, 1:] - torch.randint(CROP, (4, 2))).clip(min=0)
            spots = spots.minimum(torch.tensor(labels.shape) - torch.tensor([1, CROP, CROP]))
            crops = [np.s_[n, ..., v : v + CROP, u : u + CROP] for n, v, u in spots.tolist()]
            yield [torch.stack([each[crop] for crop in crops]) for each in (inputs, labels)]

    names = {"id2label": {0: "background", 1: "car", 2: "Person"}, "num_labels": 3}
    small = {"depth_multiplier": 0.1, "expand_ratio": 2, "finegrained_output": False}
    config = transformers.MobileNetV2Config(output_stride=8, **small, **names)
    net = transformers.MobileNetV2ForSemanticSegmentation(config)
    for block in net.mobilenet_v2.layer:  # blocks that begin by passing their input on learn faster
        block.reduce_1x1.normalization.weight.data *= not block.use_residual
    for weights in net.segmentation_head.conv_pool.parameters():  # a crop's mean is no picture's
        weights.requires_grad_(False).zero_()
    optimiser = torch.optim.Adam(net.parameters(), 0.01)
    for crops, wanted in batches(100):
        optimiser.zero_grad()
        net(pixel_values=crops, labels=wanted).loss.backward()
        optimiser.step()
    torch.optim.swa_utils.update_bn(batches(8), net)
    net.save_pretrained(folder := tmp_path_factory.mktemp("model"))
    processor.save_pretrained(folder)
    return folder


def test_a_models_masks_give_the_people(model, cli, without_pictures):
    scenario, pictures, _ = rendered(seed=2)
    for frame, view in np.ndindex(FRAMES, 4):
        (folder := Path(f"v/c{view}")).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pictures[frame, view]).save(folder / f"{frame}.png")
    Path("site.toml").write_text(to_toml(scenario))
    truth = camnet.run(scenario).truth.drop(columns="time")
    found = camnet.detect(scenario, videos="v", segment=model, truth=truth)
    assert found.summary["moda"] > 0.7
    cli("track", "site.toml", "--videos", "v", "--segment", model, "--out", "o")
    assert len(camnet.read_result("o").detections) == len(found.pedestrians)


def edit(file, **keys):
    file.write_text(json.dumps(json.loads(file.read_text()) | keys))


def as_a_pickle(folder, name):
    net = transformers.AutoModelForSemanticSegmentation.from_pretrained(folder)
    torch.save(net.state_dict(), folder / name)
    (folder / "model.safetensors").unlink()
    return net.state_dict()


def with_its_own_code(folder):
    (folder / "own.py").write_text("open('ran', 'w')")
    edit(folder / "config.json", model_type="own", auto_map={"AutoConfig": "own.Config"})


def with_a_pickle_in_its_index(folder):
    index = {"metadata": {}, "weight_map": dict.fromkeys(as_a_pickle(folder, "a.bin"), "a.bin")}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def with_a_pickle_in_its_config(folder):
    as_a_pickle(folder, "adapter_model.bin")
    edit(folder / "config.json", transformers_weights="adapter_model.bin")


def as_a_classifier(folder):
    config = transformers.AutoConfig.from_pretrained(folder)
    transformers.MobileNetV2ForImageClassification(config).save_pretrained(folder)


FAULTS = [
    (lambda f: edit(f / "config.json", id2label=dict(enumerate("abc"))), "no class for people"),
    (with_its_own_code, "needs its own code"),
    (lambda f: as_a_pickle(f, "pytorch_model.bin"), "model.safetensors"),
    (with_a_pickle_in_its_index, "only safetensors"),
    (with_a_pickle_in_its_config, "only safetensors"),
    (as_a_classifier, "lacks weights for segmentation"),
    (lambda f: edit(f / "config.json", model_type="bert"), "not a model for semantic segmentation"),
    (lambda f: (f / "model.safetensors").write_text("text"), "cannot be loaded"),
    (lambda f: (f / "preprocessor_config.json").unlink(), "cannot be loaded"),
    (shutil.rmtree, "no such folder"),
]


@pytest.mark.parametrize(("spoil", "words"), FAULTS)
def test_a_model_that_will_not_do_gets_one_line(model, tmp_path, spoil, words):
    spoil(folder := shutil.copytree(model, tmp_path / "m"))
    with pytest.raises(camnet.InputError, match=words) as refused:
        Segmenter(folder)
    assert "\n" not in str(refused.value) and not Path("ran").exists()


@pytest.mark.parametrize("given", ["masks", "detections"])
def test_it_needs_videos(given):
    with pytest.raises(camnet.InputError, match="needs `videos`"):
        camnet.track("plaza", segment="any", **{given: "."})
