import json

import pytest
from launching import PARTS, ROOT, SENTENCES, run, write_annotations, write_recipe
from scorers import share_meteor

from densecap_hf.errors import InputError
from densecap_hf.metrics import Scorer
from densecap_hf.pipeline import load_pipeline
from training import tables
from training.data.annotations import load_annotations
from training.data.store import FeatureStore
from training.recipe import load_recipe


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = write_recipe(tmp_path_factory.mktemp("tables"), save_every=1000)
    longer = {"epochs": 25, "learning_rate": 0.03}
    run(path, *(f"stages.{stage}={json.dumps(longer)}" for stage in PARTS[:6]), "stages.scst=null")
    return path


@pytest.fixture
def printed(recipe, monkeypatch, capsys):
    share_meteor(monkeypatch)

    def print_tables(*options):
        assert tables.main([str(recipe), "--device=cpu", *options]) == 0
        return capsys.readouterr().out

    return print_tables


def test_the_tables_agree_with_the_scorer_and_a_fitted_model_beats_the_blind_rows(recipe, printed):
    [result] = json.loads(printed("--json"))
    proposals, true, events = (result[key] for key in ("proposals", "true_segments", "predicted_events"))
    assert (result["split"], result["videos"]) == ("validation", 3)
    assert proposals["after ranking"]["a video"] < proposals["before ranking"]["a video"]
    assert proposals["after ranking"]["Precision"] > proposals["before ranking"]["Precision"]
    assert proposals["blind: whole, halves, thirds"]["a video"] == 6
    for name in ("vanilla", "attention", "topic", "ensemble"):
        assert true[name]["CIDEr"] > true["blind: constant sentence"]["CIDEr"] > 0
    assert events["ensemble, ranked top 10"]["CIDEr"] > events["blind: thirds"]["CIDEr"]

    ids = load_annotations(load_recipe(recipe).data[0].annotations)["validation"]["video_id"]
    truth = json.loads((recipe.parent / "events.json").read_text())
    captioner, store = (
        load_pipeline(recipe.parent / "model", "cpu"),
        FeatureStore.open(recipe.parent / "store"),
    )
    submission = {
        key: [
            {"timestamp": [e["start"], e["end"]], "sentence": e["caption"]}
            for e in captioner(store.read(key))
        ]
        for key in ids
    }
    direct = Scorer().events(submission, [{key: truth[key] for key in ids}], tious=[0.3, 0.5, 0.7]).scores
    for metric in ("Precision", "Recall", "METEOR", "CIDEr", "SODA_c"):
        assert events["ensemble, story"][metric] == pytest.approx(direct[metric])


def test_the_text_has_three_tables_with_blind_rows_and_counts_missing_videos(printed, tmp_path, caplog):
    first, second = write_annotations(tmp_path / "1.json", 13), write_annotations(tmp_path / "2.json", 2)
    files = {"train": first, "validation": first, "validation_2": second}
    heading, *blocks, _ = printed("--set", f"data.0.annotations={json.dumps(files)}").split("\n\n")
    assert "12 of 13 videos" in heading
    assert "without features left out (1): v_12" in caplog.text
    titles = ["Proposals", "Captions on true segments", "Captions on predicted events"]
    for title, block in zip(titles, blocks, strict=True):
        assert block.startswith(title) and "\nblind: " in block


def test_whole_clips_are_scored_on_their_test_split_in_one_table(printed, tmp_path):
    (tmp_path / "clips.json").write_text(json.dumps({str(video): SENTENCES[:2] for video in range(12)}))
    files = {"train": str(tmp_path / "clips.json"), "holdout": 2, "test_holdout": 4}
    [result] = json.loads(printed("--json", "--set", f"data.0.annotations={json.dumps(files)}"))
    assert (result["split"], result["videos"]) == ("test", 4)
    assert "true_segments" in result and "proposals" not in result


def test_nothing_real_to_score_is_an_error(printed):
    with pytest.raises(InputError, match="has a test split"):
        printed("--split=test")
    with pytest.raises(InputError, match="scores need real videos"):
        tables.main([str(ROOT / "training/recipes/default.json")])
