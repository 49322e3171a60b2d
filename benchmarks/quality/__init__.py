"""Caption and timeline quality on real frames, beside baselines. docs/quality.md has the method."""
