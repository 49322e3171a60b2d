"""The figures of the report's tables, and the video-blind baselines beside them."""
