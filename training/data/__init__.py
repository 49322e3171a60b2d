"""From annotation files and videos to rows of events and a store of features."""
