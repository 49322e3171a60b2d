"""Training features made from captions, for a backbone whose images and sentences share one space."""
