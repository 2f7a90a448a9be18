"""People's masks from a semantic segmentation model, such as DeepLabv3, through transformers."""

import json
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from camnet.sim.cameras.rig import Mask
from camnet.sim.errors import InputError

PEOPLE = re.compile(r"(?i)\s*(persons?|people|pedestrians?|humans?|rider)\s*([,;].*)?")
"""A class of people. ADE20K's is "person, individual, someone", and Cityscapes also has riders."""


def check_segment(model: str | Path | None, videos: str | Path | None) -> None:
    if model is not None and videos is None:
        raise InputError("`segment` makes masks from pictures, so it needs `videos`")


class Segmenter:
    """A model, by its name on the hub or its folder. No pickle is loaded, and none of its code."""

    def __init__(self, name: str | Path) -> None:
        self._lock = threading.Lock()  # the model uses every core for one picture
        self._model, self._processor = _loaded(str(name))
        labels = self._model.config.id2label
        self._people = [int(n) for n, label in labels.items() if PEOPLE.fullmatch(str(label))]
        self._has_others = len(self._people) < len(labels)
        if not self._people:
            classes = ", ".join(map(str, labels.values()))
            raise InputError(f"{name}: has no class for people; its classes are {classes:.200}")

    def __call__(self, picture: NDArray[np.uint8]) -> Mask:
        """The mask of the people in a picture of blue, green and red."""
        import torch

        with self._lock, torch.inference_mode():
            inputs = self._processor(
                np.ascontiguousarray(picture[..., ::-1]),
                do_center_crop=False,  # which would leave out the sides of the picture
                input_data_format="channels_last",
                return_tensors="pt",
            )
            logits = self._model(**inputs).logits
            people = logits[:, self._people].amax(dim=1, keepdim=True)
            logits[:, self._people] = -torch.inf
            lead = people - logits.amax(dim=1, keepdim=True) if self._has_others else people
            lead = torch.nn.functional.interpolate(lead, picture.shape[:2], mode="bilinear")
        return np.asarray((lead[0, 0] > 0).numpy().view(np.uint8))


def _loaded(name: str) -> tuple[Any, Any]:
    """A model and its image processor."""
    try:
        import torch
        import transformers
    except ImportError:
        raise InputError(
            "`segment` needs PyTorch and transformers: pip install 'camnet[segment]'"
        ) from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if type(config) not in transformers.MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING:
            raise ValueError(f"{config.model_type} is not a model for semantic segmentation")
        _refuse_pickles(name, config)
        model, report = transformers.AutoModelForSemanticSegmentation.from_pretrained(
            name,
            config=config,
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation="eager",  # a model may name another, which is code on the hub
            dtype=torch.float32,
            output_loading_info=True,
        )
        if missing := report["missing_keys"]:
            raise ValueError(f"it lacks weights for segmentation, such as {min(missing)}")
        return model, transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # each library that reads a model's files has errors of its own
        cause = " ".join(str(error).split())
        if "trust_remote_code" in cause:
            cause = "it needs its own code to run, and camnet runs none"
        elif not Path(name).is_dir() and isinstance(error, OSError):
            cause = f"there is no such folder, and the Hugging Face Hub did not give it. {cause}"
        raise InputError(f"{name}: cannot be loaded: {cause:.300}") from None


def _refuse_pickles(name: str, config: Any) -> None:
    """Even with `use_safetensors`, transformers loads any file that a config or an index names."""
    from transformers.utils import cached_file

    files = [getattr(config, "transformers_weights", None) or "model.safetensors"]
    with suppress(OSError):  # most models have no index
        index = Path(cached_file(name, "model.safetensors.index.json") or "")
        files += json.loads(index.read_bytes())["weight_map"].values()
    if others := [file for file in files if not file.endswith(".safetensors")]:
        raise ValueError(f"its weights are in {others[0]}, and camnet loads only safetensors")
