"""A CUDA device that does its work on the CPU, and objects to what a real one would."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

# No real card has this number, so nothing that is cached for it can reach a test on one.
CARD = torch.device("cuda", 99)


def _is_card(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def _is_on_card(tensor):
    return getattr(tensor, "is_pretending", False)


class PretendCard(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, given = function.__name__, tree_leaves((args, kwargs or {}))
        tensors = [value for value in given if isinstance(value, torch.Tensor)]
        is_on_card = any(map(_is_on_card, tensors))
        if name == "__get__" and function.__self__.__name__ == "device" and is_on_card:
            return CARD
        if is_on_card and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the card must be copied to the host first.")
        # A card takes single numbers, and indices, from the host.
        mixed = tensors[:1] if name in ("__getitem__", "__setitem__") else tensors
        if is_on_card and any(t.dim() and not _is_on_card(t) for t in mixed):
            raise RuntimeError(f"{name} was given tensors on two devices.")

        moves = name in ("to", "cpu") and (
            name == "cpu" or any(map(_is_card, given)) or "cpu" in map(str, given[1:])
        )
        ends_on_card = any(map(_is_card, given)) or (is_on_card and not moves)
        args, kwargs = tree_map(lambda v: "cpu" if _is_card(v) else v, (args, kwargs or {}))
        result = function(*args, **kwargs)
        result = result.clone() if moves and ends_on_card != is_on_card else result
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                tensor.is_pretending = ends_on_card
        return result
