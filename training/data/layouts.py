"""The layouts of annotation files, each read into records."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from reprlib import repr as brief
from typing import Any

from densecap_hf.annotations import MAX_FILE_BYTES, parse_annotations, read_json
from densecap_hf.errors import InputError
from training.data.records import WHOLE_CLIP, Record, Video, find_columns, gather, plain

HEADER_ROWS = 20
"""How far down a table its header may stand, below titles and notes."""

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def read_file(path: str, renamed: Mapping[str, str]) -> list[Video]:
    """The videos of an annotation file, whose suffix says whether it is JSON, JSON Lines or a table."""
    match Path(path).suffix.lower():
        case ".json":
            records = _json_records(path, renamed)
        case ".jsonl" | ".ndjson":
            records = _line_records(path, renamed)
        case ".csv" | ".tsv" | ".txt":
            records = _table_records(path, renamed)
        case _:
            raise InputError(
                f"{path}: expected a .json, .jsonl, .csv or .tsv file; "
                'name a data set on the Hub, or its folder, with "dataset"'
            )
    return gather(records, path)


def read_classes(path: str) -> dict[str, str]:
    """Each video's class, from ActivityNet's file or from `{id: class}`. Of several, the commonest."""
    content = read_json(path)
    try:
        classes = {}
        for video_id, entry in content.get("database", content).items():
            labels = [a["label"] for a in entry["annotations"]] if isinstance(entry, dict) else [entry]
            if labels:
                classes[video_id] = str(Counter(labels).most_common(1)[0][0])
        return classes
    except AttributeError, KeyError, TypeError:
        raise InputError(f"{path}: expected ActivityNet's file of classes, or {{video id: class}}") from None


def read_text(path: str) -> str:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text at byte {error.start}; save it as UTF-8") from error


def _json_records(path: str, renamed: Mapping[str, str]) -> Iterator[Record]:
    content = read_json(path)
    if isinstance(content, list):
        for number, entry in enumerate(content, 1):
            yield _record(path, f"entry {number}", entry, renamed)
    elif isinstance(content, dict) and isinstance(content.get("database"), dict):
        yield from _youcook_records(path, content["database"])
    elif isinstance(content, dict) and all(isinstance(entry, list | str) for entry in content.values()):
        for video_id, captions in content.items():
            yield f"video {video_id!r}", {"video": video_id, "caption": captions, "timestamps": WHOLE_CLIP}
    else:
        for video_id, video in parse_annotations(content, path).items():
            events = {"timestamps": video.spans, "caption": video.sentences}
            yield f"video {video_id!r}", {"video": video_id, "duration": video.duration, **events}


def _youcook_records(path: str, database: dict[str, Any]) -> Iterator[Record]:
    for video_id, entry in database.items():
        place, video = _record(path, f"video {video_id!r}", entry, {})
        events = {plain(key): value for key, value in entry.items()}.get("annotations")
        if not isinstance(events, list):
            raise InputError(f'{path}: {place}: expected a list of "annotations"')
        video = {**video, "video": video_id}
        yield place, {**video, "timestamps": [], "caption": []}
        for number, written in enumerate(events, 1):
            event_place, event = _record(path, f"{place}: annotation {number}", written, {})
            yield event_place, {**video, **event}


def _line_records(path: str, renamed: Mapping[str, str]) -> Iterator[Record]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path}: line {number}: not valid JSON: {error}") from error
            yield _record(path, f"line {number}", entry, renamed)


def _record(path: str, place: str, entry: Any, renamed: Mapping[str, str]) -> Record:
    if not isinstance(entry, dict):
        raise InputError(f"{path}: {place}: expected an object, found {brief(entry)}")
    return place, {column: entry[name] for column, name in find_columns(entry, renamed).items()}


def _table_records(path: str, renamed: Mapping[str, str]) -> Iterator[Record]:
    text = read_text(path)
    delimiter, header_line = _find_header(path, text, renamed)
    rows = csv.reader(
        islice(io.StringIO(text), header_line, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = header_line + 1
    try:
        header = next(rows)
        columns = find_columns(header, renamed)
        names = Counter(map(plain, header))
        if twice := [name for name in columns.values() if names[plain(name)] > 1]:
            raise csv.Error(f"the column {twice[0]!r} is given twice")
        width = max(index for index, name in enumerate(header, 1) if name.strip())
        line += 1
        for row in rows:
            if any(map(str.strip, row[width:])):
                raise csv.Error(
                    f"more cells than the header's {width}; quote a caption with {delimiter!r} in it"
                )
            if any(map(str.strip, row)) and row != header:
                cells = dict(zip(header, row, strict=False))
                record = {column: cells.get(name, "") for column, name in columns.items()}
                for column in record.keys() & {"start", "end", "duration"}:
                    record[column] = _with_point(record[column].strip(), delimiter)
                yield f"line {line}", record
            line = header_line + rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: line {line}: {error}") from error


def _with_point(cell: str, delimiter: str) -> str:
    """`1,234` is ambiguous, except between the semicolons that spreadsheets use with decimal commas."""
    decimal = _DECIMAL_COMMA.fullmatch(cell) and (delimiter == ";" or not _THOUSANDS.fullmatch(cell))
    return cell.replace(",", ".") if decimal else cell


def _find_header(path: str, text: str, renamed: Mapping[str, str]) -> tuple[str, int]:
    """The delimiter, and the index of the first line that it splits into the names of columns."""
    for index, line in enumerate(islice(io.StringIO(text), HEADER_ROWS)):
        for delimiter in ",;\t|":
            columns = find_columns(line.split(delimiter), renamed).keys()
            if {"video", "caption"} <= columns and columns & {"start", "end"}:
                return delimiter, index
    raise InputError(
        f'{path}: no header with video, start, end and caption; name other columns with "columns"'
    )
