"""Finds the caption that a submission gives to each true event."""

import numpy as np

from densecap_hf.annotations import END_TOLERANCE, Annotation, Prediction

_ROUNDING = 0.1


def captions_of(truth: Annotation, predictions: list[Prediction]) -> list[str | None]:
    """For each true event, the sentence of the prediction with its span, or None.

    Times may have been rounded, and an end cut back to the video's. The closest spans are paired first, and
    events with one span take its predictions in order.
    """
    spans = np.reshape([event["timestamp"] for event in predictions], (-1, 2))
    near = []
    for event, (start, end) in enumerate(truth.spans):
        gaps = np.abs(spans - (start, end))
        may_be_cut = end >= truth.duration - END_TOLERANCE
        limits = (_ROUNDING, END_TOLERANCE if may_be_cut else _ROUNDING)
        near += [(gaps[index].sum(), event, index) for index in np.flatnonzero((gaps <= limits).all(axis=1))]
    captions: list[str | None] = [None] * len(truth.spans)
    taken = set()
    for _, event, index in sorted(near):
        if captions[event] is None and index not in taken:
            captions[event] = predictions[index]["sentence"]
            taken.add(index)
    return captions
