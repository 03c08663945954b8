"""Fetches a pretrained network's description and weights. Neither file can hold code."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.errors import InputError

Weights = dict[str, np.ndarray]


def read_pretrained(source: str) -> tuple[dict[str, Any], Weights]:
    """`config.json` and `model.safetensors`, from a folder or from a name on the model hub."""
    import safetensors.numpy

    config, weights = (_locate(source, name) for name in ("config.json", "model.safetensors"))
    try:
        return json.loads(config.read_bytes()), safetensors.numpy.load_file(weights)
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"{source}: cannot read the trunk: {error}") from None


def _locate(source: str, name: str) -> Path:
    if Path(source).is_dir():
        return Path(source, name)
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(source, name))
    except Exception as error:  # The hub passes on its HTTP library's errors too.
        raise InputError(
            f"The trunk {source!r} is no folder, and the model hub did not give its {name}: "
            f"{(str(error) or repr(error)).splitlines()[0]} Offline, name a folder that holds "
            "config.json and model.safetensors."
        ) from None
