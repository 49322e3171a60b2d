"""Training and evaluation of densecap-hf checkpoints."""
