"""The `densecap` command's entry point.

It stands outside the package so that `densecap_hf` can tell that the command is what imports it, and
leave torch unloaded: `densecap --help` and `densecap score` don't need it.
"""


def main() -> int:
    from densecap_hf.cli.main import run

    return run()
