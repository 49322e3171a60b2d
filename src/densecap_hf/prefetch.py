"""Running a generator in a thread, a bounded way ahead of its reader."""

import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress


class Prefetch[Item]:
    """Starts at once. Whatever the generator raises, the reader gets in its turn."""

    def __init__(self, items: Generator[Item], ahead: int) -> None:
        self._queue: queue.Queue[list[Item] | BaseException] = queue.Queue(ahead)
        self._closed = False
        self._thread = threading.Thread(
            target=self._fill, args=(items,), name="densecap-decoder", daemon=True
        )
        self._thread.start()

    def _fill(self, items: Generator[Item]) -> None:
        try:
            with closing(items):
                for item in items:
                    self._queue.put([item])
                    if self._closed:
                        return
            self._queue.put([])
        except BaseException as error:
            self._queue.put(error)

    def __iter__(self) -> Iterator[Item]:
        while entry := self._queue.get():
            if isinstance(entry, BaseException):
                raise entry
            yield entry[0]

    def close(self) -> None:
        """Make the thread stop after the item it is working on."""
        self._closed = True
        with suppress(queue.Empty):
            while True:
                self._queue.get_nowait()
        # An interrupt must not wait for a slow download.
        self._thread.join(timeout=2)
