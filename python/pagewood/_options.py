"""Keywords as the libraries' options, whose tables give the names, ranges and messages."""

from __future__ import annotations

import difflib
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _native
from ._errors import ArgumentError

PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Options: TypeAlias = dict[str, Any]


class _Option(NamedTuple):
    name: str
    groups: int
    takes_value: bool
    is_list: bool


# By name and by alias.
_TABLE = {
    key: _Option(name, groups, takes_value, is_list)
    for name, aliases, groups, takes_value, is_list in _native.option_table()
    for key in (name, *aliases)
}

# These are about the command's own input and output. Python has arguments and views for them.
_COMMAND_ONLY = {"help", "json", "output", "ref", "append", "rows", "features", "kind", "passes"}
_COMMAND_ONLY |= {"repair", "margins"}

# The keywords that only Python has, or that are arguments here.
_PYTHON_ONLY = {"engine", "comm", "path", "reference", "feature_names", "categories", "classes"}
_PYTHON_ONLY |= {"group", "group_weight", "feature_weights", "valid", "holdout", "init_model"}
_PYTHON_ONLY |= {"gradients", "gradient_bound", "on_round", "custom_metric"}

# LightGBM's and XGBoost's, which the library translates.
_FOREIGN = set(_native.foreign_names(True))

# Arguments of the peers' functions, with the keyword that does their work.
_COUNTERPARTS = dict.fromkeys(
    ("evals", "eval_set", "valid_sets", "valid_names", "eval_names"), "valid"
)
_COUNTERPARTS |= {"feval": "custom_metric", "nfold": "folds"}


def is_path(value: object) -> bool:
    """Whether `value` is a PathLike."""
    return isinstance(value, str | bytes | os.PathLike)


def is_cache(value: Any) -> bool:
    """Whether `value` is the path of a cache."""
    return is_path(value) and _native.is_cache(os.fsencode(value))


def as_list(value: Any) -> list[Any]:
    """The items of an option that may be None, one item or several."""
    if value is None:
        return []
    return list(value) if _is_collection(value) else [value]


def take(options: Options, groups: int) -> Options:
    """Moves the options of these groups into a new dict, under their own names."""
    taken: Options = {}
    for key in list(options):
        option = _TABLE.get(key.replace("-", "_"))
        if not option or not option.groups & groups:
            continue
        name, value = option.name, options.pop(key)
        if name in taken:
            raise ArgumentError(f"`{name}` is given twice, once as `{key}`")
        # XGBoost writes the default of `n_jobs` as -1 or 0.
        if value is not None and not (
            name == "threads" and value in ((-1,) if key == name else (-1, 0))
        ):
            taken[name] = value
    return taken


def _is_translated(key: str) -> bool:
    name = key.replace("-", "_")
    if option := _TABLE.get(name):
        is_shared = option.name in ("threads", "device")
        return option.takes_value and (is_shared or bool(option.groups & _native.TRAINING))
    return name in _FOREIGN


def translate(params: Options) -> None:
    """Puts Pagewood's options in the place of LightGBM's and XGBoost's, or refuses those."""
    given = {key: params.pop(key) for key in list(params) if _is_translated(key)}
    for key, value in given.items():
        if "metric" in key and any(callable(one) or is_dataclass(one) for one in as_list(value)):
            raise ArgumentError(f"`{key}` takes names: give your own as `custom_metric`")
    # Python writes the default of `threads` as -1 too.
    if given.get("threads") == -1:
        del given["threads"]
    for name, raw in _native.translate(tuple((key, _text(given[key])) for key in given)):
        text = os.fsdecode(raw)
        whole = re.fullmatch(r"([0-9]+)(\.0*)?", text)
        value = int(whole[1]) if whole else text
        if name == "metric":
            params.setdefault(name, []).append(text)
        elif name in _TABLE and not _TABLE[name].takes_value:
            params[name] = True
        elif params.setdefault(name, value) != value:
            raise ArgumentError(f"`{name}` is given twice: as {params[name]} and as {value}")


def refuse_rest(options: Mapping[str, Any], purpose: str) -> None:
    """Raises for the first of the options that nothing has taken."""
    for key, value in options.items():
        if value is None:
            continue
        if key in _COUNTERPARTS:
            raise ArgumentError(f"unknown parameter `{key}`: give `{_COUNTERPARTS[key]}`")
        if key.replace("-", "_") in _TABLE.keys() | _PYTHON_ONLY | _FOREIGN | _COMMAND_ONLY:
            raise ArgumentError(f"`{key}` is not an option {purpose}")
        known = _TABLE.keys() | _PYTHON_ONLY | set(_native.foreign_names(False))
        (nearest,) = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)
        raise ArgumentError(f"unknown parameter `{key}`: the nearest is `{nearest}`")


def _plain(value: Any) -> Any:
    """In the types of JSON. A set is sorted, so that its text is the same in every process."""
    if hasattr(value, "items"):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=lambda item: (str(type(item)), item))
    return list(map(_plain, value)) if _is_collection(value) else value


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not is_path(value)


def _text(value: object) -> bytes:
    if _is_collection(value):
        return json.dumps(_plain(value), ensure_ascii=False, default=str).encode()
    if isinstance(value, bool | np.bool_):
        return b"true" if value else b"false"
    return os.fsencode(value if isinstance(value, bytes | os.PathLike) else str(value))


def parse(options: Mapping[str, Any]) -> _native.Options:
    """Checks options that `take` gave, and makes the C structs of them."""
    texts: dict[str, bytes | tuple[bytes, ...]] = {}
    for key, value in options.items():
        name, groups, takes_value, is_list = _TABLE[key]
        if is_list:
            texts[name] = tuple(map(_text, as_list(value)))
        elif isinstance(value, list | tuple) and not groups & _native.TRAINING:
            raise ArgumentError(f"`{key}` takes one value here")
        elif takes_value:
            texts[name] = _text(value)
        elif value not in (True, False):
            raise ArgumentError(f"`{key}` takes True or False, not {value!r}")
        elif value or f"no_{name}" in _TABLE:
            texts[name if value else f"no_{name}"] = b""
    return _native.options(tuple(texts.items()))
