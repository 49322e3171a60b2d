import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import load_file, save_file
from videos import scene_picture, tiny_backbones

from densecap_hf.backbones import I3DModel, precision
from densecap_hf.backbones.image import ImageEncoder
from densecap_hf.backbones.lanes import in_two_lanes
from densecap_hf.backbones.siglip import merge_tokens
from densecap_hf.backbones.vggish import log_mel_patches
from densecap_hf.errors import CheckpointError, InputError
from densecap_hf.features import describe_backbone
from densecap_hf.media import thumbnails
from densecap_hf.media.sampling import Sample
from training.convert_backbone import convert, main
from training.unzipped_weights import read_unzipped

CPU = torch.device("cpu")
SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = SIZES | {"image_size": 32, "patch_size": 8}
TEXT = SIZES | {"vocab_size": 9, "bos_token_id": 0, "eos_token_id": 2, "pad_token_id": 1}
SQUASH = {"size": {"height": 32, "width": 32}}
CROP = {"size": {"shortest_edge": 36}, "crop_size": {"height": 32, "width": 32}}


def formula_weights(shapes):
    """The weights for which the original programs' outputs were recorded."""
    prime, weights = 2147483647, {}
    for name, shape in shapes.items():
        values = np.empty(np.prod(shape), dtype=np.float32)
        for start in range(0, len(values), 2**16):
            k = (np.arange(start, min(start + 2**16, len(values))) + zlib.crc32(name.encode())) % prime
            u = 2 * (k * k % prime * 1103515245 % prime) / prime - 1
            offset = {"running_var": 0.25, "weight": 0.5}.get(name.rpartition(".")[2], 0)
            values[start : start + len(u)] = (
                u * np.sqrt(5 / np.prod(shape[1:])) if len(shape) > 1 else offset + 0.1 * u
            )
        weights[name] = torch.from_numpy(values.reshape(shape))
    return weights


def formula_clip(frames):
    c, t, y, x = np.ogrid[:3, :frames, :224, :224]
    clip = 0.6 * np.sin(0.05 * (c + 1) * x + 0.03 * y + 0.4 * t + c)
    return torch.tensor(clip + 0.4 * np.cos(0.001 * x * y - 0.02 * t**2 + 2 * c), dtype=torch.float32)[None]


@pytest.fixture(scope="module")
def expected(shared):
    return np.load(shared / "reference/backbones/expected.npz")


@pytest.fixture(scope="module")
def i3d_files(shared, tmp_path_factory):
    layouts = json.loads((shared / "reference/backbones/i3d_state_dict.json").read_text())
    weights, folder = formula_weights(layouts["model_rgb.pth"]), tmp_path_factory.mktemp("i3d")
    torch.save(weights, folder / "model_rgb.pth", _use_new_zipfile_serialization=False)
    renamed = {new: weights[old] for old, new in layouts["model_rgb.pth_to_rgb_imagenet.pt"].items()}
    torch.save(renamed | {"Mixed_3b.b0.bn.num_batches_tracked": torch.tensor(7)}, folder / "rgb_imagenet.pt")
    return folder


@pytest.mark.parametrize(
    ("file", "frames", "eps"),
    [("model_rgb.pth", 25, 1e-3), ("rgb_imagenet.pt", 16, 1e-3), ("model_rgb.pth", 16, 1e-5)],
)
def test_converted_i3d_equals_the_original(i3d_files, expected, tmp_path, file, frames, eps):
    main([str(i3d_files / file), str(tmp_path)])
    with torch.inference_mode():
        output = hf.AutoModel.from_pretrained(tmp_path, batch_norm_eps=eps)(formula_clip(frames))
    name = f"i3d_{frames}_features" + ("_eps1e5" if eps == 1e-5 else "")
    np.testing.assert_allclose(output.pooler_output[0], expected[name], atol=1e-4)
    if eps == 1e-3:
        np.testing.assert_allclose(output.logits[0], expected[f"i3d_{frames}_logits"], atol=1e-4)


def test_converted_vggish_equals_the_original(shared, expected, tmp_path):
    shapes = json.loads((shared / "reference/backbones/vggish_state_dict.json").read_text())
    torch.save(
        formula_weights(shapes["vggish-10086976.pth"]),
        tmp_path / "vggish.pth",
        _use_new_zipfile_serialization=False,
    )
    convert(tmp_path / "vggish.pth", tmp_path)
    times = np.arange(48000) / 16000
    patches = log_mel_patches(0.5 * np.sin(2 * np.pi * (100 * times + 1300 * times**2)))
    np.testing.assert_allclose(patches, expected["vggish_log_mel"], atol=1e-4)
    with torch.inference_mode():
        output = hf.AutoModel.from_pretrained(tmp_path)(torch.from_numpy(patches))
    np.testing.assert_allclose(output.pooler_output, expected["vggish_embeddings"], atol=1e-4)


def test_the_converter_runs_no_code_and_takes_no_partial_weights(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for content, cause in [
        (Trap(), "only tensors"),
        ([1, 2], "not a state dict"),
        ({"fc.weight": torch.zeros(1)}, "neither I3D nor VGGish"),
        ({"embeddings.0.weight": torch.zeros(1)}, "embeddings.0.bias is missing"),
        (
            {"mixed_3b.x": torch.zeros(1), "logits.conv3d.bias": torch.zeros(157)},
            r"shape \[157\], not \[400\]",
        ),
    ]:
        torch.save(content, tmp_path / "file.pth")
        with pytest.raises(SystemExit, match=f"file.pth: .*{cause}"):
            main([str(tmp_path / "file.pth"), str(tmp_path / "out")])
    assert [path.name for path in tmp_path.iterdir()] == ["file.pth"]


def test_a_file_in_the_old_format_is_read_whole_and_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    file, table = tmp_path / "old.pth", torch.arange(12.0).view(3, 4)
    weights = torch.nn.BatchNorm1d(2).state_dict() | {"turned": table.T, "part": table[1:, 2]}
    torch.save(weights, file, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_unzipped(file), weights, rtol=0, atol=0)
    whole = file.read_bytes()
    torch.save({"weight": Trap()}, file, _use_new_zipfile_serialization=False)
    for content in (file.read_bytes(), whole[:-4], b""):
        file.write_bytes(content)
        with pytest.raises(SystemExit, match=r"old\.pth: not a whole PyTorch file"):
            main([str(file), str(tmp_path / "out")])
    assert list(tmp_path.iterdir()) == [file]


def test_a_backbone_never_runs_on_random_weights(tmp_path):
    folders = tiny_backbones(tmp_path)
    with pytest.raises(CheckpointError, match="holds a densecap_i3d model"):
        describe_backbone("audio", folders["motion"])
    for kind, remedy in [("image", "resnet-50"), ("motion", "model_rgb.pth"), ("audio", "vggish-10086976")]:
        file = tmp_path / kind / "model.safetensors"
        partial = {name: value.clone() for name, value in load_file(file).items() if "bias" not in name}
        for spoil in (
            lambda: save_file(partial, file),  # noqa: B023
            lambda: file.write_bytes(file.read_bytes()[:-10]),  # noqa: B023
            lambda: file.rename(file.with_name("pytorch_model.bin")),  # noqa: B023
        ):
            spoil()
            with pytest.raises(CheckpointError, match=f"no weights for the {kind} backbone.*{remedy}"):
                describe_backbone(kind, folders[kind])
        for name in (None, str(tmp_path / "missing")):
            with pytest.raises(CheckpointError, match=remedy):
                describe_backbone(kind, name)


def test_i3d_saves_and_loads(tmp_path):
    model = I3DModel.from_pretrained(tiny_backbones(tmp_path)["motion"])
    model.save_pretrained(tmp_path / "again")
    clip = torch.randn(2, 3, 8, 32, 32)
    assert torch.equal(hf.AutoModel.from_pretrained(tmp_path / "again")(clip).logits, model(clip).logits)


IMAGE_MODELS = {
    "siglip": lambda: (
        hf.SiglipModel(hf.SiglipConfig(vision_config=VISION, text_config=TEXT)),
        hf.SiglipImageProcessorPil(**SQUASH),
        lambda model, pixels: model.get_image_features(pixels).pooler_output,
    ),
    "clip": lambda: (
        hf.CLIPModel(hf.CLIPConfig(vision_config=VISION, text_config=TEXT, projection_dim=12)),
        hf.CLIPImageProcessorPil(**CROP),
        lambda model, pixels: model.get_image_features(pixels).pooler_output,
    ),
    "vit": lambda: (
        hf.ViTForImageClassification(hf.ViTConfig(**VISION)),
        hf.ViTImageProcessorPil(**SQUASH),
        lambda model, pixels: model.vit(pixels).last_hidden_state[:, 0],
    ),
    "dinov2": lambda: (
        hf.Dinov2Model(hf.Dinov2Config(**VISION)),
        hf.BitImageProcessorPil(**CROP),
        lambda model, pixels: model(pixels).pooler_output,
    ),
    "resnet": lambda: (
        hf.ResNetForImageClassification(hf.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])),
        hf.ConvNextImageProcessorPil(size={"shortest_edge": 32}),
        lambda model, pixels: model.resnet(pixels).pooler_output.flatten(1),
    ),
}


def embed(encoder, pictures):
    return encoder.embed([encoder.prepare(Sample(picture, [], None)) for picture in pictures]).float()


@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_an_image_encoder_by_name_gives_what_transformers_gives(tmp_path, capfd, name):
    torch.manual_seed(0)
    model, processor, forward = IMAGE_MODELS[name]()
    for parameter in model.eval().requires_grad_(False).parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    capfd.readouterr()
    encoder = ImageEncoder(str(tmp_path), CPU)
    assert capfd.readouterr().err == ""
    assert not any("text" in key for key in encoder.model.state_dict())
    pictures = [Image.fromarray(scene_picture(seed)) for seed in range(3)]
    wanted = forward(model, processor(pictures, return_tensors="pt")["pixel_values"])
    torch.testing.assert_close(embed(encoder, pictures), wanted, atol=1e-4, rtol=1e-4)


def test_the_fast_path_stays_close_to_float32_on_real_frames(shared, monkeypatch):
    pictures = thumbnails(shared / "data/videos/tears-of-steel-battle-clip-medium.webm", [3, 8], 332)
    pictures += thumbnails(shared / "data/videos/v_GGSY1Qvo990.mp4", [9], 240)
    pictures.append(Image.new("RGB", (64, 64)))
    monkeypatch.delenv("DENSECAP_PRECISION", raising=False)
    encoder = ImageEncoder("google/siglip-base-patch16-224", CPU)
    fast, encoder.merging = embed(encoder, pictures), {}
    unmerged = embed(encoder, pictures)
    monkeypatch.setenv("DENSECAP_PRECISION", "float32")
    exact = embed(ImageEncoder("google/siglip-base-patch16-224", CPU), pictures)
    assert torch.cosine_similarity(unmerged, exact).min() > 0.99
    assert torch.cosine_similarity(fast, exact).min() > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_merging_takes_the_copies_and_changes_nothing_that_attention_sees(seed):
    torch.manual_seed(seed)
    tokens, query = torch.randn(3, 21, 16), torch.randn(16, 1)
    tokens[:, [0, 4, 8, 20]] = tokens[:, [7, 7, 1, 19]]
    merged, sizes = merge_tokens(tokens, torch.ones(3, 21, 1), 4)
    assert sizes[..., 0].sort().values.tolist() == [[1] * 14 + [2, 2, 3]] * 3
    torch.testing.assert_close(
        (merged @ query + sizes.log()).softmax(dim=1).mT @ merged, (tokens @ query).softmax(dim=1).mT @ tokens
    )


def test_two_lanes_share_the_threads_and_leave_the_count_as_it_was():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        result = in_two_lanes(lambda half: half * torch.get_num_threads(), torch.arange(5))
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 4
    finally:
        torch.set_num_threads(before)
    assert result.tolist() == [0, 2, 4, 6, 8]


@pytest.mark.parametrize(
    ("flags", "chosen"),
    [
        (["avx2"], "int8"),
        (["avx2", "avx512_bf16"], "int8"),
        (["avx2", "amx_bf16"], "bfloat16"),
        ([], "float32"),
    ],
)
def test_the_precision_follows_the_cpu(tmp_path, monkeypatch, flags, chosen):
    if chosen == "int8" and not torch.cpu.get_capabilities().get("avx2"):
        pytest.skip("this CPU has no AVX2")
    monkeypatch.delenv("DENSECAP_PRECISION", raising=False)
    folder, pictures = (
        tiny_backbones(tmp_path)["image"],
        [Image.fromarray(scene_picture(n)) for n in range(3)],
    )
    exact = embed(ImageEncoder(folder, CPU), pictures)
    monkeypatch.setattr(precision, "_MIN_PARAMETERS", 0)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(flags, True))
    encoder = ImageEncoder(folder, CPU)
    assert encoder.precision == chosen
    assert torch.cosine_similarity(embed(encoder, pictures), exact).min() > 0.999


def test_an_unknown_precision(tmp_path, monkeypatch):
    monkeypatch.setenv("DENSECAP_PRECISION", "fp7")
    with pytest.raises(InputError, match="'fp7' is not one of float32"):
        describe_backbone("image", tiny_backbones(tmp_path)["image"])
