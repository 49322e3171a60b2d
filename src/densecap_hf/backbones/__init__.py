"""The encoders that turn a segment's picture, motion and sound into a vector."""

from transformers import AutoConfig, AutoModel

from densecap_hf.backbones.i3d import I3DConfig, I3DModel
from densecap_hf.backbones.vggish import VGGishConfig, VGGishModel

__all__ = ["I3DConfig", "I3DModel", "VGGishConfig", "VGGishModel"]

for _config, _model in ((I3DConfig, I3DModel), (VGGishConfig, VGGishModel)):
    AutoConfig.register(_config.model_type, _config, exist_ok=True)
    AutoModel.register(_config, _model, exist_ok=True)
