import json

import torch
from launching import ROOT, SENTENCES, SIZES, run, scores, write_annotations
from transformers import SiglipConfig, SiglipImageProcessorPil, SiglipModel, pipeline
from videos import write_video

from densecap_hf.tokenization import build_tokenizer, split_words

# A sentence is taught as typical only if each three of its words are also in another.
CAPTIONS = [f"a {who} runs on the {ground}" for who in ("dog", "man") for ground in ("grass", "sand")]
WORDS = split_words(" ".join(SENTENCES + CAPTIONS))


def write_backbone(folder):
    tokenizer = build_tokenizer(WORDS)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {"vocab_size": len(tokenizer), "max_position_embeddings": 8, "bos_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(0)
    config = SiglipConfig(text_config=sizes | text, vision_config=sizes | {"image_size": 32, "patch_size": 8})
    for part in (SiglipModel(config), tokenizer, SiglipImageProcessorPil(size={"height": 32, "width": 32})):
        part.save_pretrained(folder)
    return folder


def test_the_default_recipe_trains_from_captions_whose_embeddings_it_computes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    videos = [
        write_video(tmp_path / f"data/msrvtt/clips/{seed}.mp4", [(4, seed)], fps=2) for seed in range(3)
    ]
    clips = {f"clip{index}": [CAPTIONS[index % 4]] * 2 for index in range(12)}
    (tmp_path / "data/msrvtt/train_captions.json").write_text(json.dumps(clips))
    annotations = {"train": write_annotations(tmp_path / "events.json", 12), "holdout": 3}
    run(
        ROOT / "training/recipes/default.json",
        f"backbones.image={write_backbone(tmp_path / 'backbone')}",
        f"model={json.dumps(SIZES)}",
        f"data.0.annotations={json.dumps(annotations)}",
        "data.1.annotations.holdout=3",
        *(f"data.{index}.simulation.embeddings=null" for index in range(2)),
        f"stages.vanilla={json.dumps({'epochs': 6, 'batch_size': 8, 'learning_rate': 0.02})}",
        "stages.scst.meteor_weight=0",
    )
    figures = scores(tmp_path / "runs/default")["vanilla"]
    assert figures["loss"] < figures["loss_before"] / 2
    captioner = pipeline("dense-video-captioning", model="runs/default")
    [event] = captioner(videos[0], segments=[(0, 4)])
    assert set(split_words(event["caption"])) <= set(WORDS)
    grass = captioner.tokenizer.convert_tokens_to_ids("grass")
    assert captioner.model.grounding.visible([grass]) == {grass}
