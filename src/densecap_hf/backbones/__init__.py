"""The encoders that turn a segment's picture, motion and sound into a vector."""
