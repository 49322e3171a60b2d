"""Reading a state dict in PyTorch's format from before 1.6, which `torch.load` reads only by running code.

The public I3D and VGGish files are that old. One holds three pickles of header, the state dict with a key in
place of each storage, the list of those keys, and then each storage as its length and its bytes.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import torch

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C


class _View(NamedTuple):
    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


# All that a pickle may name. Nothing of torch's is called until it has been read.
_ALLOWED = {
    "collections.OrderedDict": OrderedDict,
    "torch.Size": tuple,
    "torch.FloatStorage": torch.float32,
    "torch.LongStorage": torch.int64,
    "torch._utils._rebuild_tensor": lambda *fields: _View(*fields),
    "torch._utils._rebuild_tensor_v2": lambda *fields: _View(*fields[:4]),
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(stream)
        self.dtypes: dict[str, torch.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        return _ALLOWED[f"{module}.{name}"]

    def persistent_load(self, storage: Any) -> str:
        _, dtype, key, *_ = storage
        self.dtypes[key] = dtype
        return key


def read_unzipped(file: Path) -> dict[str, torch.Tensor]:
    with file.open("rb") as stream:
        magic_number, _protocol, _system = (_Unpickler(stream).load() for _ in range(3))
        if magic_number != _MAGIC_NUMBER:
            raise pickle.UnpicklingError("not a PyTorch file")
        unpickler, storages = _Unpickler(stream), {}
        views = unpickler.load()
        for key in _Unpickler(stream).load():
            count, dtype = int.from_bytes(stream.read(8), "little"), unpickler.dtypes[key]
            content = bytearray(stream.read(count * dtype.itemsize))
            storages[key] = torch.frombuffer(content, dtype=dtype, count=count)
    return {
        name: storages[view.key].as_strided(view.shape, view.strides, view.offset)
        for name, view in views.items()
    }
