"""The `densecap` command: one module a subcommand."""
