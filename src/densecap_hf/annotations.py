"""Reading annotations, submissions and spans as people save them.

Readers keep video ids as the file writes them: compare ids through `video_key`. They also keep reversed and
out-of-range spans, which the public data has and the official evaluator scores; `span_fault` names those.
"""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from reprlib import repr as brief
from typing import Any, TypedDict

from densecap_hf.errors import InputError
from densecap_hf.events import Span

MAX_FILE_BYTES = 2**30
MAX_SPANS = 10_000
"""The most spans that one video can be asked to caption, or be annotated with."""
END_TOLERANCE = 1.0
"""Seconds by which a span may pass the video's end, since people and containers round lengths."""

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")
StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Annotation:
    """A video's true events: `spans[i]` is described by `sentences[i]`."""

    duration: float
    spans: list[Span]
    sentences: list[str]


class Prediction(TypedDict):
    timestamp: Span
    sentence: str


def video_key(video_id: str) -> str:
    """The id without ActivityNet's `v_`. Some YouTube ids open with `v_` themselves, so every one goes."""
    return re.sub(r"^(v_)+", "", video_id.strip())


def parse_time(value: Any) -> float:
    """Seconds from a number, or from text such as `62.5`, `1:02.5` or `00:01:02,500`."""
    if isinstance(value, str) and (clock := _CLOCK.fullmatch(value.strip())):
        hours, minutes, rest = clock.groups("0")
        # Rounding gives the very float that the same time written in seconds would.
        value = round(float(hours) * 3600 + float(minutes) * 60 + float(rest.replace(",", ".")), 9)
    try:
        seconds = math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError, OverflowError:
        seconds = math.nan
    if not math.isfinite(seconds):
        shown = "NaN" if isinstance(value, float) and math.isnan(value) else brief(value)
        raise InputError(f"{shown} is not a time; write seconds (62.5) or minutes and seconds (1:02.5)")
    return seconds


def span_fault(span: Span, duration: float | None = None) -> str | None:
    """What is wrong with a span, in words that quote it, or None."""
    start, end = span
    if min(start, end) < 0:
        fault = "has a negative time"
    elif end < start:
        fault = "is reversed: it ends before it starts"
    elif duration is not None and (start >= duration or end > duration + END_TOLERANCE):
        fault = f"is out of range: the video ends at {duration:.2f} s"
    else:
        return None
    return f"[{start:g}, {end:g}] {fault}"


def check_spans(spans: Iterable[Any], duration: float | None = None, source: str = "segments") -> list[Span]:
    """Spans that are to be captioned, in seconds, with a slight overrun cut back to `duration`."""
    with _at(source):
        parsed = _spans(spans)
        for number, span in enumerate(parsed, 1):
            if fault := span_fault(span, duration):
                raise InputError(f"span {number}: {fault}")
    return [(start, end if duration is None else min(end, duration)) for start, end in parsed]


def read_json(path: StrPath) -> Any:
    """A JSON file's content. A key given twice is an error, as one of its values would be lost."""
    with _at(path):
        try:
            if Path(path).stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
            content = Path(path).read_bytes()
            if not content.strip():
                raise InputError("the file is empty")
            return json.loads(content, object_pairs_hook=_without_repeats)
        except InputError:
            raise
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error
        except UnicodeDecodeError as error:
            raise InputError(f"not UTF-8 text at byte {error.start}; save it as UTF-8") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}") from error


def read_annotations(path: StrPath) -> dict[str, Annotation]:
    """ActivityNet Captions: `{id: {"duration": 9.5, "timestamps": [[0, 4]], "sentences": ["..."]}}`."""
    return parse_annotations(read_json(path), path)


def parse_annotations(content: Any, source: StrPath = "references") -> dict[str, Annotation]:
    """As `read_annotations`, from content already in memory."""
    with _at(source):
        if isinstance(content, Mapping) and "results" in _fields(content):
            raise InputError('this is a submission (it has "results"), where annotations are expected')
        return _videos(content, _annotation)


def read_segments(path: StrPath) -> dict[str, list[Span]]:
    """Each video's spans, from annotations (only `timestamps` is needed) or from `{id: [[start, end]]}`.

    Pass a video's spans through `check_spans`: one video's bad span need not stop the others.
    """
    content = read_json(path)
    with _at(path):
        return _videos(content, lambda v: _spans(v if isinstance(v, list) else _pick(v, "timestamps")[0]))


def read_submission(path: StrPath) -> dict[str, list[Prediction]]:
    """The challenge's `{"results": {id: [{"timestamp": [0, 4], "sentence": "..."}]}}`, or its results."""
    return parse_submission(read_json(path), path)


def parse_submission(content: Any, source: StrPath = "predictions") -> dict[str, list[Prediction]]:
    """As `read_submission`, from content already in memory."""
    with _at(source):
        results = _fields(content).get("results", content) if isinstance(content, Mapping) else content
        return _videos(results, lambda events: _each(events, "prediction", _prediction))


@contextmanager
def _at(place: object) -> Iterator[None]:
    """Put `place` before an error's message, so that nested readers spell out the way to the entry."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {repeated!r} is given twice in one object")
    return content


def _fields(entry: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in entry.items()}


def _pick(entry: Any, *names: str) -> list[Any]:
    """The values of the named keys, whatever their letter case."""
    if not isinstance(entry, Mapping):
        raise InputError(f"expected an object with {', '.join(map(repr, names))}, found {brief(entry)}")
    fields = _without_repeats([(str(key).strip().lower(), value) for key, value in entry.items()])
    if missing := [name for name in names if name not in fields]:
        raise InputError(f"{missing[0]!r} is missing; the keys are {brief(list(entry))}")
    return [fields[name] for name in names]


def _videos[T](content: Any, parse: Callable[[Any], T]) -> dict[str, T]:
    if not isinstance(content, Mapping):
        raise InputError(f"expected an object whose keys are video ids, found {brief(content)}")
    videos, seen = {}, dict[str, str]()
    for written, entry in content.items():
        video_id = str(written)
        if (twin := seen.setdefault(video_key(video_id), video_id)) != video_id:
            raise InputError(f"{twin!r} and {video_id!r} are the same video")
        with _at(f"video {video_id!r}"):
            videos[video_id.strip()] = parse(entry)
    return videos


def _each[T](items: Any, noun: str, parse: Callable[[Any], T], limit: float = math.inf) -> list[T]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"expected a list of {noun}s, found {brief(items)}")
    parsed = []
    for number, item in enumerate(items, 1):
        if number > limit:
            raise InputError(f"more {noun}s than the limit of {limit:,} a video")
        with _at(f"{noun} {number}"):
            parsed.append(parse(item))
    return parsed


def _spans(items: Any) -> list[Span]:
    return _each(items, "span", _span, MAX_SPANS)


def _span(item: Any) -> Span:
    if isinstance(item, Mapping):
        item = _pick(item, "start", "end")
    try:
        start, end = () if isinstance(item, str | bytes) else item  # type: ignore[misc]
    except TypeError, ValueError:
        raise InputError(f"expected [start, end], found {brief(item)}") from None
    return parse_time(start), parse_time(end)


def _sentence(item: Any) -> str:
    if not isinstance(item, str):
        raise InputError(f"expected a sentence, found {brief(item)}")
    return item


def _prediction(entry: Any) -> Prediction:
    timestamp, sentence = _pick(entry, "timestamp", "sentence")
    return {"timestamp": _span(timestamp), "sentence": _sentence(sentence)}


def _annotation(entry: Any) -> Annotation:
    if isinstance(entry, Annotation):
        return entry
    duration, spans, sentences = _pick(entry, "duration", "timestamps", "sentences")
    with _at("duration"):
        if (duration := parse_time(duration)) <= 0:
            raise InputError(f"{duration:g} is not above zero")
    spans, sentences = _spans(spans), _each(sentences, "sentence", _sentence)
    if len(spans) != len(sentences):
        raise InputError(f"{len(spans)} timestamps but {len(sentences)} sentences")
    return Annotation(duration, spans, sentences)
