"""Dense video captioning. Importing the package registers the pipeline task and the Auto classes."""
