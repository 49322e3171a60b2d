"""`python -m densecap_hf.cli`, which is how `accelerate launch -m` starts the command."""

from densecap_hf.cli.main import run

raise SystemExit(run())
