"""Published models as ONNX files, fetched from Hugging Face and converted once.

`python -m experiments.published [NAME ...]` prints their paths. Converting needs torch,
onnxscript, transformers and timm.
"""

import sys
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

FOLDER = user_cache_path("selfdual") / "published"
IMAGE, TOKENS = (3, 224, 224), (128,)
# The class that loads each model, and the shape of one sample.
MODELS = {
    "timm/resnet18.a1_in1k": ("timm", IMAGE),
    "microsoft/resnet-50": ("AutoModelForImageClassification", IMAGE),
    "google/vit-base-patch16-224": ("AutoModelForImageClassification", IMAGE),
    "google-bert/bert-base-uncased": ("AutoModel", TOKENS),
    "distilbert/distilgpt2": ("AutoModelForCausalLM", TOKENS),
    "Xenova/all-MiniLM-L6-v2": ("onnx", TOKENS),  # published as ONNX, with its sizes left open
}


def fetch(name):
    """The model's ONNX file. Load it with `input_shape=sample_shape(name)`."""
    path = FOLDER / name / f"{Path(name).name}.onnx"
    if not path.exists():
        path.parent.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:  # so that none is half written
            (folder := Path(scratch) / "model").mkdir()
            _write(name, folder / path.name)
            folder.rename(path.parent)
    return path


def sample_shape(name):
    return MODELS[name][1]


def pretrained(name):
    """The PyTorch module, and an example to call it with, by argument."""
    import torch

    loader, shape = MODELS[name]
    if loader == "timm":
        import timm

        module = timm.create_model(f"hf_hub:{name}", pretrained=True)
        return module.eval(), {"x": torch.zeros(1, *shape)}
    import transformers

    module = getattr(transformers, loader).from_pretrained(name).eval()
    module.config.use_cache = False  # a cache of keys and values cannot be exported
    if shape == IMAGE:
        return module, {"pixel_values": torch.zeros(1, *shape)}
    names = ("input_ids", "attention_mask")
    return module, {each: torch.ones(1, *shape, dtype=torch.int64) for each in names}


def _write(name, path):
    if MODELS[name][0] == "onnx":
        from huggingface_hub import hf_hub_download

        Path(hf_hub_download(name, "onnx/model.onnx")).copy(path)
    else:
        import torch

        module, example = pretrained(name)
        torch.onnx.export(module, (), path, kwargs=example, verbose=False)


if __name__ == "__main__":
    for each in sys.argv[1:] or MODELS:
        print(fetch(each), flush=True)
