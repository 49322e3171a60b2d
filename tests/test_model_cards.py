"""The cards of the shipped checkpoint."""

import re
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from local_hub import USER, local_hub
from videos import write_video

from densecap_hf.cli.main import run
from densecap_hf.pipeline import load_pipeline

CARDS = sorted((Path(__file__).parents[1] / "model_cards").glob("*.md"))


@pytest.mark.parametrize("path", CARDS, ids=lambda path: path.stem)
def test_a_card_has_its_metadata_and_its_example_runs(path, tmp_path, monkeypatch, capsys):
    card = ModelCard.load(path)
    assert (card.data.license, card.data.library_name, card.data.language) == (
        "apache-2.0",
        "transformers",
        "en",
    )
    assert {"Training", "Results", "Limits", "Citation"} <= set(
        re.findall(r"^## (.*)", card.text, re.MULTILINE)
    )
    monkeypatch.chdir(tmp_path)
    write_video("clip.mp4", [(2, 0)])
    [example] = re.findall(r"```python\n(.*?)```", card.text, re.DOTALL)
    exec(example, {})
    assert re.match(r"0\.0-2\.0 s: \w", capsys.readouterr().out)


def test_the_cards_are_published_with_the_shipped_weights_and_no_others(tmp_path):
    assert run(["publish", "a/b", "--only", "checkpoint", "parts", "--dry-run", str(tmp_path)]) == 0
    assert len(CARDS) == 5
    for path in CARDS:
        name = f"b-{path.stem}".removesuffix("-full-model")
        published = (tmp_path / "models" / name / "README.md").read_text()
        assert published.endswith(path.read_text().partition("## Use")[2]) and f'"a/{name}"' in published

    ranker = load_pipeline(device="cpu").model.ranker
    with local_hub(tmp_path / "home") as hub:
        for is_shipped in (True, False):
            ranker.push_to_hub("ranker")
            assert (b"MSR-VTT" in hub.repos["models", f"{USER}/ranker"].files["README.md"]) == is_shipped
            ranker.output.bias.data += 1
