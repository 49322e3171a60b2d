"""The small video language model that we compare with, run as its card and processor config advise."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from num2words import num2words
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoTokenizer
from transformers.models.smolvlm import processing_smolvlm as prompts

from densecap_hf.backbones.precision import fastest_dtype
from densecap_hf.media import Source, probe, thumbnails

PEER = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


class Peer:
    """transformers' video processor needs torchvision, so its few steps are taken here with Pillow."""

    def __init__(self, device: str | torch.device = "cpu") -> None:
        self.dtype = fastest_dtype(torch.device(device))
        self.model = AutoModelForImageTextToText.from_pretrained(PEER, dtype=self.dtype).to(device).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(PEER)
        self.settings: dict[str, Any] = {}
        for name in ("preprocessor_config.json", "processor_config.json"):
            self.settings |= json.loads(Path(hf_hub_download(PEER, name)).read_text())

    def frame_times(self, duration: float) -> list[float]:
        """One frame a second, up to 64. Of a video with more, the first and last second are left out."""
        sampling = self.settings["video_sampling"]
        count = max(1, min(round(sampling["fps"] * duration), sampling["max_frames"]))
        margin = 1 if duration - 2 > sampling["max_frames"] * sampling["fps"] else 0
        return np.linspace(margin, duration - margin - 0.01, count).tolist()

    @torch.inference_mode()
    def describe(
        self, path: Source, prompt: str = "Describe this video in detail", max_new_tokens: int = 128
    ) -> str:
        if (duration := probe(path).duration) is None:
            raise ValueError(f"{path} states no duration, which the peer's prompt needs")
        times = self.frame_times(duration)
        side = self.settings["max_image_size"]["longest_edge"]
        frames = [
            each.resize((side, side), Image.Resampling.LANCZOS) for each in thumbnails(path, times, side)
        ]
        pixels = (np.array(frames) / 255 - self.settings["image_mean"]) / self.settings["image_std"]
        pixel_values = torch.from_numpy(pixels).permute(0, 3, 1, 2)[None].to(self.model.device, self.dtype)
        text = self._text(prompt, times, duration)
        tokens = self.tokenizer(text, add_special_tokens=False, return_tensors="pt").to(self.model.device)
        output = self.model.generate(
            **tokens, pixel_values=pixel_values.contiguous(), do_sample=False, max_new_tokens=max_new_tokens
        )
        return self.tokenizer.decode(
            output[0, tokens["input_ids"].shape[1] :], skip_special_tokens=True
        ).strip()

    def _text(self, prompt: str, times: list[float], duration: float) -> str:
        frame = prompts.get_image_prompt_string(
            0, 0, self.settings["image_seq_len"], "<fake_token_around_image>", "<image>", "<global-img>"
        )
        video = prompts.DEFAULT_VIDEO_INTRO.format(
            frame_count=num2words(len(times)), video_duration=timedelta(seconds=int(duration))
        )
        for minutes, seconds in (divmod(int(time), 60) for time in times):
            video += prompts.FRAME_TIMESTAMP_MESSAGE.format(timestamp=f"{minutes:02d}:{seconds:02d}") + frame
        content = [{"type": "text", "text": video + prompts.DEFAULT_MEDIA_OUTTRO + prompt}]
        return self.tokenizer.apply_chat_template(
            [{"role": "user", "content": content}],
            chat_template=prompts.DEFAULT_CHAT_TEMPLATE,
            add_generation_prompt=True,
            tokenize=False,
        )
