"""The errors that a user can cause and mend. Each message is one line that names the input and the cause."""

from collections.abc import Sequence


class DenseCapError(Exception):
    """The command line and the demo show these without a traceback."""


class VideoError(DenseCapError, ValueError):
    """A video is missing, unreadable, damaged or past a limit."""


class InputError(DenseCapError, ValueError):
    """Annotations, a submission, spans, a recipe or an option can't be used."""


class CheckpointError(DenseCapError, OSError):
    """A checkpoint, backbone, feature store or training state is missing, incomplete or too new."""


class ScorerError(DenseCapError, RuntimeError):
    """The METEOR or tokeniser process failed."""


class BatchError(VideoError):
    """Some of a list's videos failed. `results` has, for each video, its events or its error."""

    def __init__(self, message: str, results: Sequence[object] = ()) -> None:
        super().__init__(message)
        self.results = list(results)
