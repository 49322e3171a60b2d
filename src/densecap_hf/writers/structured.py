"""JSON for programs."""

import json
from collections.abc import Sequence

from densecap_hf.writers.captioned import CaptionedVideo, file_name


def to_json(videos: Sequence[CaptionedVideo]) -> str:
    return json.dumps({video.source: video.events for video in videos}, indent=2) + "\n"


def to_activitynet(videos: Sequence[CaptionedVideo]) -> str:
    """The challenge's submission format, in which a video's id is its file's stem."""
    results = {
        file_name(video.source).stem: [
            {"sentence": event["caption"], "timestamp": [event["start"], event["end"]]}
            for event in video.events
        ]
        for video in videos
    }
    external_data = {"used": True, "details": "Features come from pretrained backbones."}
    submission = {"version": "VERSION 1.0", "results": results, "external_data": external_data}
    return json.dumps(submission, indent=2) + "\n"
