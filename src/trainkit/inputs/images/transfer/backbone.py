"""A pretrained network, cut into a frozen part and the last blocks, which may train."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from trainkit.common.errors import UserError, first_line, import_extra
from trainkit.common.exclusive import exclusive_torch
from trainkit.inputs.images.transfer.files import BackboneFiles

_MAX_WORKERS = 8


class Backbone(NamedTuple):
    frozen: nn.Module  # from pixels
    last_blocks: nn.Module | None  # from there to features, unless `frozen` gives those itself
    frozen_count: int


class States(nn.Module):
    """A transformers model as a function from pixels to its last states."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Tensor:
        options = {}
        if self.model.config.model_type == "vit_mae":  # which shuffles its patches by this noise
            patches = self.model.embeddings.patch_embeddings.num_patches
            options["noise"] = torch.arange(float(patches)).expand(pixels.shape[0], patches)
        return self.model(pixel_values=pixels, **options).last_hidden_state


class Pool(nn.Module):
    """A feature map's mean, or a transformer's class token beside the mean of its patches."""

    def forward(self, states: Tensor) -> Tensor:
        if states.ndim == 4:
            return states.mean((2, 3))
        return torch.cat([states[:, 0], states[:, 1:].mean(1)], 1)


class _LinearByOneDNN(TorchFunctionMode):
    """Torch's usual matrix product leaves AMD's AVX-512 unused, and takes half as long again."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.linear and not kwargs:
            return func(args[0].to_mkldnn(), *args[1:]).to_dense()
        return func(*args, **kwargs or {})


@exclusive_torch()
def run_frozen(frozen: nn.Module, images: np.ndarray) -> np.ndarray:
    """One image to a thread, so that results depend on neither the batch nor the core count."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    mode = _LinearByOneDNN if has_avx512 and torch.backends.mkldnn.is_available() else nullcontext

    def run_one(image: np.ndarray) -> np.ndarray:
        with mode():
            return frozen(torch.from_numpy(image)[None])[0].numpy()

    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(_workers(), initializer=torch.set_num_threads, initargs=(1,))
    try:
        return np.stack(list(pool.map(run_one, images)))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _workers() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(_MAX_WORKERS, (asked.isdigit() and int(asked)) or os.cpu_count() or 1)


@lru_cache(maxsize=2)
@exclusive_torch()
def load_backbone(files: BackboneFiles, unfreeze: int, size: tuple[int, int]) -> Backbone:
    # The caller's random numbers, and so a run's figures, must not depend on what is cached.
    with torch.random.fork_rng(devices=[]):
        model, count = _read(files)
    pixels = torch.linspace(-2, 2, 3 * size[0] * size[1]).view(1, 3, *size)
    try:
        with torch.random.fork_rng(devices=[]):
            states, again = States(model)(pixels), States(model)(pixels)
    except (ValueError, RuntimeError, TypeError, AttributeError) as error:
        raise UserError(
            f"The backbone {files.name} cannot read colour images of {size[1]}×{size[0]}: {error} "
            "Name an image model, and leave data.image_size unset."
        ) from error
    if not torch.allclose(states, again, rtol=1e-3, atol=1e-3, equal_nan=True):
        raise UserError(
            f"The backbone {files.name} gives one image different features each time. Name another."
        )
    if not unfreeze:
        return Backbone(nn.Sequential(States(model), Pool()).eval(), None, count)
    frozen, last = _cut(files.name, model, unfreeze, pixels, states)
    count -= sum(parameter.numel() for parameter in last.parameters())
    return Backbone(frozen.eval(), last.append(Pool()).eval(), count)


def _read(files: BackboneFiles) -> tuple[nn.Module, int]:
    transformers = import_extra("transformers", "pretrained")
    try:
        with quietly(transformers.logging):
            model, loading = transformers.AutoModel.from_pretrained(
                files.folder,
                use_safetensors=True,
                trust_remote_code=False,
                local_files_only=True,
                dtype=torch.float32,
                attn_implementation="eager",  # plain arithmetic, which vmap and ONNX both take
                output_loading_info=True,
            )
    except Exception as error:  # transformers refuses a model with every kind of error
        cause = first_line(error, 300)
        raise UserError(f"Cannot load the backbone {files.name}: {cause}") from error
    # A pooler is never used. Any other weight that the file lacks would be left at random.
    if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
        raise UserError(f"The backbone {files.name} has no weights for {missing[0]}.")
    if model.config.model_type == "vit_mae":
        model.config.mask_ratio = 0.0  # as in its pretraining, it would hide most of each image
    model = getattr(model, "vision_model", model).eval().requires_grad_(False)
    return model, sum(p.numel() for name, p in model.named_parameters() if "pooler" not in name)


def _cut(
    name: str, model: nn.Module, unfreeze: int, pixels: Tensor, states: Tensor
) -> tuple[nn.Sequential, nn.Sequential]:
    """Take the model for a stem, a list of blocks and a final norm, and check that it is."""
    blocks = next((list(m) for m in model.modules() if isinstance(m, nn.ModuleList)), [])
    if unfreeze > len(blocks):
        raise UserError(f"The backbone {name} has {len(blocks)} blocks. Lower data.unfreeze.")
    frozen = nn.Sequential(next(model.children()), *blocks[:-unfreeze])
    last = nn.Sequential(*blocks[-unfreeze:])
    if states.ndim == 3 and hasattr(model, "layernorm"):
        last.append(model.get_submodule("layernorm"))
    try:
        torch.testing.assert_close(last(frozen(pixels)), states, rtol=1e-3, atol=1e-3)
    except (AssertionError, ValueError, RuntimeError, TypeError, AttributeError) as error:
        raise UserError(
            f"The backbone {name} is not a plain chain of blocks, as DINOv2, ViT, ResNet and "
            "ConvNeXt are. Keep it frozen, with data.unfreeze=0."
        ) from error
    return frozen, last


@contextmanager
def quietly(logging: Any) -> Iterator[None]:
    """Loading reports the classifier's weights, which are not needed, and draws a bar."""
    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()
