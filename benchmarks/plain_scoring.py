"""The 2018 protocol the plain way: pycocoevalcap's scorers, called for each video at each threshold.

As in the official script, one METEOR process serves the run, and the pairs are tokenised for each scorer.
`java` must be on the PATH. python -m benchmarks.plain_scoring SUBMISSION.json REFERENCES.json...
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer


def overlap(first: list[float], second: list[float]) -> float:
    starts, ends = zip(first, second, strict=True)
    union = min(max(ends) - min(starts), first[1] - first[0] + second[1] - second[0])
    return max(0, min(ends) - max(starts)) / (union + 1e-8)


def tokenised(sentences: list[str]) -> dict[int, list[str]]:
    captions = [re.sub(r"[^\x00-\x7f]", " ", sentence) for sentence in sentences]
    return PTBTokenizer().tokenize({index: [{"caption": caption}] for index, caption in enumerate(captions)})


def score(results: dict[str, Any], references: list[dict[str, Any]]) -> dict[str, float]:
    """Every video of the references must have predictions."""
    scorers = {"Bleu": Bleu(4), "METEOR": Meteor(), "ROUGE_L": Rouge(), "CIDEr": Cider()}
    truths = {video: [file[video] for file in references if video in file] for video in results}
    figures = defaultdict(list)
    for threshold in (0.3, 0.5, 0.7, 0.9):
        said, true, corpora = list[str](), list[str](), list[range]()
        for video, events in results.items():
            first = len(said)
            for event in events:
                matches = [
                    sentence
                    for truth in truths[video]
                    for span, sentence in zip(truth["timestamps"], truth["sentences"], strict=True)
                    if overlap(event["timestamp"], span) >= threshold
                ] or ["abc123!@#"]
                true += matches
                said += [event["sentence"]] * len(matches)
            corpora.append(range(first, len(said)))
            hits = [
                [
                    [overlap(event["timestamp"], span) > threshold for span in truth["timestamps"]]
                    for event in events
                ]
                for truth in truths[video]
            ]
            figures["Precision"].append(max(fmean(map(any, file)) for file in hits))
            figures["Recall"].append(max(fmean(map(any, zip(*file, strict=True))) for file in hits))
        for name, scorer in scorers.items():
            said_words, true_words = tokenised(said), tokenised(true)
            for corpus in corpora:
                pairs = {i: true_words[i] for i in corpus}, {i: said_words[i] for i in corpus}
                if name == "Bleu":
                    for order, value in enumerate(scorer.compute_score(*pairs, verbose=0)[0], 1):
                        figures[f"Bleu_{order}"].append(value)
                else:
                    figures[name].append(scorer.compute_score(*pairs)[0])
    return {name: 100 * fmean(values) for name, values in figures.items()}


if __name__ == "__main__":
    submission, *annotations = (json.loads(Path(path).read_bytes()) for path in sys.argv[1:])
    print(json.dumps(score(submission["results"], annotations)))
