"""What the commands say on standard error."""

import sys


def report(message: object) -> None:
    """Print one line, above the progress bars if there are any."""
    from tqdm import tqdm

    from densecap_hf.writers.text import printable

    if isinstance(message, OSError) and message.filename:
        message = f"{message.filename2 or message.filename}: {message.strerror}"
    tqdm.write(f"densecap: {printable(str(message))}", file=sys.stderr)


def quieten_libraries() -> None:
    """Of transformers' messages and bars, keep only errors and the bar of a download."""
    from huggingface_hub import constants, utils
    from transformers.utils import logging

    logging.set_verbosity_error()
    if logging.is_progress_bar_enabled():
        logging.disable_progress_bar()
    if sys.stderr.isatty() and not constants.HF_HUB_DISABLE_PROGRESS_BARS:
        utils.enable_progress_bars()
