"""`densecap publish`."""

import argparse
import tempfile
from pathlib import Path

from densecap_hf.cli.console import quieten_libraries, report
from densecap_hf.errors import InputError


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "upload a checkpoint, its parts, the metrics and the Space to the Hub"
    parser = subparsers.add_parser("publish", help=summary, description=f"U{summary[1:]}.")
    parser.add_argument("repo_id", metavar="[NAMESPACE/]NAME", help="the namespace defaults to your own")
    parser.add_argument("--model", metavar="FOLDER", help="a checkpoint (default: the shipped one)")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=["checkpoint", "parts", "metrics", "space"],
        help="publish just these (default: all)",
    )
    parser.add_argument(
        "--public", action="store_true", help="make new repositories public (default: private)"
    )
    parser.add_argument(
        "--dry-run",
        type=Path,
        metavar="FOLDER",
        help="write the repositories' folders there and upload nothing",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.dry_run and args.dry_run.exists() and any(args.dry_run.iterdir()):
        raise InputError(f"{args.dry_run}: the folder for a dry run must be new or empty")
    from densecap_hf import hub
    from densecap_hf.pipeline import load_pipeline

    quieten_libraries()
    repo_id = hub.full_repo_id(args.repo_id)
    captioner = load_pipeline(args.model, "cpu")
    if args.dry_run:
        for repository in hub.stage(captioner, repo_id, args.dry_run, args.only):
            print(repository.folder)
        report("dry run: nothing was uploaded")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        for repository in hub.stage(captioner, repo_id, Path(folder), args.only):
            print(repository.upload(private=not args.public).repo_url, flush=True)
    return 0
