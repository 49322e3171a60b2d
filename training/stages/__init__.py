"""The stages of training. Each supplies its batches and its loss; `training.loop` does the rest."""
