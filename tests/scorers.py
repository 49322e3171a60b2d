"""One METEOR for the whole test run, as loading it takes seconds."""

from functools import cache

from densecap_hf.metrics import Meteor


class _KeptMeteor(Meteor):
    def close(self):
        """Java ends with the interpreter."""


kept_meteor = cache(_KeptMeteor)


def share_meteor(monkeypatch):
    """Make each new `Scorer` use the kept one."""
    monkeypatch.setattr("densecap_hf.metrics.scorer.Meteor", kept_meteor)
