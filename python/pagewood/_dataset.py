"""Building, opening and changing caches."""

from __future__ import annotations

import itertools
import json
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _lightgbm, _native, _options, _pages, _paths, _sources, _xgboost
from ._arrays import Array, host_array
from ._cuts import Cuts
from ._engine import Engine, Handle, choose_engine
from ._errors import ArgumentError, InputError
from ._missing import Missing
from ._options import Options, PathLike
from ._schema import Schema, make_schema

Source: TypeAlias = Any
"""Whatever `ingest` reads: paths, a table, a matrix, a pair with labels, or many of those."""

_Step: TypeAlias = tuple[str, tuple[Any, ...]]
_PAGE_FIELDS = {
    "label": "labels",
    "weight": "weights",
    "base_margin": "base_margins",
    "label_lower_bound": "lower_bounds",
    "label_upper_bound": "upper_bounds",
}


class Dataset(Handle["_native.Dataset"]):
    """An open cache, or a view of one. `ingest` and `open` make it.

    Its rows, metadata and cuts never change: a method that changes the cache returns a new dataset.
    Any number of threads may use it. It is a context manager, and pickles as its path, its engine's
    options and its views.

    Attributes:
        path: The cache's directory, or None for a temporary one.
        engine: Its budget and counters.
        schema: The names of its features, categories and classes.
        rows: How many rows it has; of a view, its own.
        features: How many features the table has, be they in the view or not.
        groups: How many query groups it has, or 0.
        targets: Labels for each row.
        reused: Whether `ingest` found the cache up to date, and built nothing.
    """

    def __init__(
        self,
        handle: _native.Dataset,
        engine: Engine,
        path: Path | None,
        steps: tuple[_Step, ...] = (),
    ) -> None:
        """For the package's own use."""
        facts = _native.dataset_facts(handle)
        self._native_object = handle
        self._facts = facts
        self._steps = steps  # that lead here from the cache as it opens
        self.path = path
        self.engine = engine._share()
        self.schema = Schema(facts["schema"])
        self.rows = facts["rows"]
        self.features = facts["features"]
        self.groups = facts["groups"]
        self.targets = facts["targets"]
        self.reused = facts["reused"]

    def __len__(self) -> int:
        """Returns the number of rows."""
        return self.rows

    def __bool__(self) -> bool:
        """True even for a rank's share of no rows."""
        return True

    def __repr__(self) -> str:
        """Shows the path and the shape."""
        return f"<pagewood.Dataset {self.path or '(temporary)'}: {self.rows} x {self.features}>"

    def __reduce__(self) -> tuple[Callable[..., Dataset], tuple[Any, ...]]:
        """Pickles by path."""
        if self.path is None:
            raise ArgumentError("a temporary dataset cannot be pickled: give `ingest` a path")
        return _reopen, (self.path, self.engine, self._steps, self._identity())

    def _identity(self) -> tuple[int | None, ...]:
        cuts = self._facts["cuts"]
        return self.rows, cuts[3] if cuts else None, self._facts["fingerprint"]

    def info(self) -> dict[str, Any]:
        """Returns the shape, sizes and features, as `pagewood ingest --json` gives them."""
        info: dict[str, Any] = json.loads(_native.dataset_info(self._handle))
        return info

    def stats(self) -> dict[str, Any]:
        """Returns the counters of its engine; see `Engine.stats`."""
        return self.engine.stats()

    @property
    def cuts(self) -> Cuts:
        """The bins of all features."""
        if not self._facts["cuts"]:
            raise InputError("the cache has raw pages only, and no cuts")
        max_bin, offsets_at, values_at, fingerprint = self._facts["cuts"]
        offsets = host_array(self._handle, offsets_at, np.uint32, self.features + 1)
        values = host_array(self._handle, values_at, np.float32, int(offsets[-1]))
        return Cuts(offsets, values, max_bin, fingerprint, self.schema)

    def _by_feature(self, address: int, dtype: type) -> NDArray[Any] | None:
        return host_array(self._handle, address, dtype, self.features) if address else None

    @property
    def selected_features(self) -> NDArray[np.bool_] | None:
        """Which features are in the view; None if all are."""
        return self._by_feature(self._facts["selected_features"], np.bool_)

    def hit_counts(self) -> NDArray[np.uint64]:
        """Returns the rows in each bin, indexed as `Cuts.values` is."""
        bins = len(self.cuts.values)
        return host_array(self._handle, _native.dataset_hit_counts(self._handle), np.uint64, bins)

    def feature_entries(self) -> NDArray[np.uint64]:
        """Returns how many values each feature has in the whole table."""
        return host_array(self._handle, self._facts["feature_entries"], np.uint64, self.features)

    def feature_bytes(self, kind: Literal["ghist", "ellpack"] = "ghist") -> NDArray[np.uint64]:
        """Returns each feature's part of the stored pages of a kind, by a sample of 32 MiB."""
        sizes = np.zeros(self.features, np.uint64)
        _native.dataset_feature_bytes(self._handle, _pages.kind_number(kind), sizes.ctypes.data)
        return sizes

    def _layout(self, on_device: bool = False) -> _pages.Layout:
        return _pages.Layout(
            self.schema,
            self.targets,
            self._facts["base_margins"],
            self.cuts.offsets.copy() if self._facts["cuts"] else None,
            self.engine._handle if on_device else None,
            self.stats()["device_number"] if on_device else 0,
        )

    def pages(
        self, kind: _pages.Kind = "sparse", *, on_device: bool = False
    ) -> Iterator[_pages.Page]:
        """Returns one pass over the pages, in row order and with their metadata.

        A view gives the table's whole pages, and `Page.selected` marks its own rows.

        Args:
            kind: "sparse" for values; "ghist", "columns" or "ellpack" for bins, which are made and
                kept if the cache lacks them; or "metadata" for no features.
            on_device: Put the pages on the engine's GPU, and give a `DeviceArray` for each array.
        """
        iterator = _native.iter_open(self._handle, _pages.kind_number(kind), on_device)
        return _pages.walk(iterator, self._layout(on_device))

    def field(self, name: str) -> Array:
        """Returns a copy of one field for all of the rows, or None if the dataset lacks it.

        Args:
            name: "label", "weight", "base_margin", "label_lower_bound", "label_upper_bound" or
                "qid", by row; "group", for the rows in each; or "feature_weights".
        """
        if name == "feature_weights":
            weights = self._by_feature(self._facts["feature_weights"], np.float32)
            return None if weights is None else weights.copy()
        if name not in (*_PAGE_FIELDS, "qid", "group"):
            raise ArgumentError(f"there is no field {name!r}")
        parts = []
        for page in self.pages("metadata"):
            found = getattr(page, _PAGE_FIELDS.get(name, "group_ids"))
            if found is None:
                return None
            kept = np.ones(page.rows, bool) if page.selected is None else np.asarray(page.selected)
            if name not in _PAGE_FIELDS:
                offsets = np.asarray(page.group_offsets, np.int64)
                sizes = np.diff(offsets)
                found = sizes if name == "group" else np.repeat(found, sizes)
                kept = kept[offsets[:-1]] if name == "group" else kept
            parts.append(found[kept])
        return np.concatenate(parts) if parts else np.empty(0, np.float32)  # A rank may have none.

    def to_xgboost(
        self, *, ref: Any = None, cache_prefix: PathLike | None = None, max_bin: int | None = None
    ) -> Any:
        """Returns an `xgboost.QuantileDMatrix` with the same bins, metadata and categories.

        Train on it with the same `max_bin`.

        Args:
            ref: For a validation set, the training set's matrix.
            cache_prefix: Make an `ExtMemQuantileDMatrix`, whose files' paths start with this.
            max_bin: As for `rebin`. Default: that of `ref`, or else `cuts.max_bin`.
        """
        return _xgboost.to_xgboost(self, ref, cache_prefix, max_bin)

    def to_lightgbm(self, *, reference: Any = None, max_bin: int | None = None) -> Any:
        """Returns a `lightgbm.Dataset` with the same bins, metadata and categories.

        Args:
            reference: For a validation set, the training set's `lightgbm.Dataset`.
            max_bin: As for `rebin`. Default: that of `reference`, or else `cuts.max_bin`.
        """
        return _lightgbm.to_lightgbm(self, reference, max_bin)

    def verify(self) -> None:
        """Reads and checks every byte of the cache, and raises `DamagedError` for a fault."""
        _native.dataset_verify(self._handle)

    def _derived(self, handle: _native.Dataset, steps: tuple[_Step, ...]) -> Dataset:
        return Dataset(handle, self.engine, self.path, steps)

    def _view(
        self,
        rows: tuple[int, int],
        mask: NDArray[np.bool_] | None,
        draw: tuple[int, float, int, int, bool],
        features: NDArray[np.bool_] | None,
    ) -> Dataset:
        view = _native.dataset_view(
            self._handle,
            rows,
            (None, 0) if mask is None else (mask.ctypes.data, len(mask)),
            draw,
            None if features is None else features.ctypes.data,
        )
        return self._derived(view, (*self._steps, ("_view", (rows, mask, draw, features))))

    def view(
        self,
        rows: slice | ArrayLike | None = None,
        *,
        features: Iterable[int | str] | None = None,
    ) -> Dataset:
        """Returns some of the rows and features as a dataset, which copies no page.

        Args:
            rows: A slice, or a boolean for each row. Neither may split a query group.
            features: Names or numbers. They keep their order and numbers.
        """
        span, mask, flags = (0, 0), None, None
        if isinstance(rows, slice) and rows.step in (None, 1):
            span = rows.indices(self.rows)[:2]
            if span[1] <= span[0]:
                raise ArgumentError("the view has no rows")
        elif isinstance(rows, slice):
            if rows.step < 1:
                raise ArgumentError("a view keeps the order of the rows, so its step is positive")
            mask = np.zeros(self.rows, bool)
            mask[rows] = True
        elif rows is not None:
            mask = np.array(rows)
            if mask.dtype != bool or mask.shape != (self.rows,):
                raise ArgumentError(f"`rows` takes a slice, or {self.rows} booleans")
        if features is not None:
            flags = np.zeros(self.features, bool)
            flags[[self.schema.index(feature) for feature in _options.as_list(features)]] = True
        return self._view(span, mask, (0, 0, 0, 0, False), flags)

    def _draw(self, seed: int, share: float, folds: int, fold: int) -> tuple[Dataset, Dataset]:
        if not 0 <= seed < 2**64:
            raise ArgumentError(f"`seed` takes a whole number of 64 bits, not {seed}")
        draw = (operator.index(seed), share, folds, fold)
        return (
            self._view((0, 0), None, (*draw, True), None),
            self._view((0, 0), None, (*draw, False), None),
        )

    def split(self, holdout: float, *, seed: int = 0) -> tuple[Dataset, Dataset]:
        """Returns views for training and validation, as the command's `--holdout` draws them.

        Args:
            holdout: The share of the rows, or of the query groups, that the second has.
            seed: Of the draw.
        """
        if not 0 < holdout < 1:
            raise ArgumentError("`holdout` must be above 0 and below 1")
        return self._draw(seed, holdout, 0, 0)

    def folds(self, count: int, *, seed: int = 0) -> list[tuple[Dataset, Dataset]]:
        """Returns views for training and validation for each of `count` folds."""
        if not 2 <= count < 2**32:
            raise ArgumentError(f"there must be at least 2 folds, not {count}")
        return [self._draw(seed, 0, operator.index(count), fold) for fold in range(count)]

    def rebin(self, max_bin: int) -> Dataset:
        """Returns the rows with cuts of another `max_bin`, which the cache keeps beside its own."""
        rebinned = _native.dataset_rebin(self._handle, _options.parse({"max_bin": max_bin}))
        return self._derived(rebinned, (*self._steps, ("rebin", (max_bin,))))

    def append(self, source: Source, *, force: bool = False, **options: Any) -> Dataset:
        """Adds rows to the end of the cache, which keeps its cuts, and returns the result.

        Args:
            source: Anything that `ingest` reads, with the same features and fields.
            force: Take rows that the cache has already. Otherwise its files are passed over, and
                other repeats are refused.
            **options: Those of `ingest` for reading. The label and the weight are the columns that
                they were before, and files are read as those that built the cache were.
        """
        if inputs := _input_files(source):
            parsed = _options.parse({"force": force} | _file_options(options))
            appended = _native.append_files(self._handle, parsed, inputs)
        else:
            steps, _ = _make_source(
                self.engine, source, options, Purpose(self.schema, extends=True), appending=True
            )
            appended = _native.append(self._handle, force, steps)
        return self._derived(appended, self._steps)

    def recut(self) -> Dataset:
        """Makes the cache's cuts and bins afresh, as one build of all its rows would have."""
        return self._derived(_native.dataset_recut(self._handle), self._steps)

    def drop(self, part: str) -> Dataset:
        """Removes a kind of page, a field or the "cuts" from the cache, and returns the rest."""
        return self._derived(_native.dataset_drop(self._handle, part), self._steps)

    def amend(self, **fields: ArrayLike) -> Dataset:
        """Replaces metadata in the cache, and returns the result. The cuts stay.

        Args:
            **fields: Arrays for all of the rows, by the names that `ingest` takes: `label`,
                `weight`, `qid`, `group`, `base_margin`, `feature_weights` and so on.
        """
        if not fields:
            raise ArgumentError("`amend` needs a field")

        def source(writer: _native.Writer) -> Iterator[None]:
            rows = 0 if fields.keys() == {"feature_weights"} else self.rows
            _sources.push_fields(writer, rows, fields)
            yield

        return self._derived(_native.amend(self._handle, source), self._steps)


def _reopen(
    path: Path, engine: Engine, steps: tuple[_Step, ...], identity: tuple[int | None, ...]
) -> Dataset:
    dataset = open(path, engine=engine)
    for method, arguments in steps:
        dataset = getattr(dataset, method)(*arguments)
    # A pickle of the first release has no fingerprint.
    if dataset._identity()[: len(identity)] != identity:
        raise InputError(f"{path} has changed since the dataset was pickled")
    return dataset


def _absolute(path: PathLike) -> Path:
    return Path(os.fsdecode(path)).absolute()


def open(path: PathLike, *, engine: Engine | None = None, **options: Any) -> Dataset:  # noqa: A001
    """Opens a cache.

    Args:
        path: Its directory.
        engine: One whose budget it is to share.
        **options: Or those of a new `Engine`: `memory`, `threads`, `device` and so on.
    """
    engine = choose_engine(engine, options)
    _options.refuse_rest(options, "of `open`")
    return Dataset(_native.dataset_open(engine._handle, os.fsencode(path)), engine, _absolute(path))


def remove(path: PathLike, *, engine: Engine | None = None) -> None:
    """Removes a cache, with its pages on other `disks`. Datasets that are open stay usable.

    Raises:
        ForeignError: `path` is not a cache.
    """
    _native.cache_remove(choose_engine(engine, {})._handle, os.fsencode(path))


class Purpose(NamedTuple):
    """What data is read for, in the terms of pgw_build_options."""

    schema: Schema | None = None  # of a model
    raw_only: bool = False
    labeled: bool = True
    extends: bool = False
    needs_labels: bool = False


def _describe_matrices(
    engine: Engine, first: _sources.Batch, options: Options, purpose: Purpose, appending: bool
) -> Purpose:
    """Takes the options that give a matrix the names and types which a table has by itself."""
    names, classes = options.pop("feature_names", None), options.pop("classes", None)
    categories = dict.fromkeys(_options.as_list(options.pop("categorical", None)), ())
    categories |= options.pop("categories", None) or {}
    shape: Sequence[int] = getattr(first.features, "shape", ())
    is_described = names is not None or classes is not None or bool(categories)
    kept: list[str] = []
    # Rows that train on from a model may have names and codes of their own, or fewer features.
    if purpose.extends and purpose.schema and not appending:
        if not is_described and tuple(shape[1:]) == (purpose.schema.features,):
            return purpose
        kept = purpose.schema._missing
        if options.get("missing") is None:
            options["missing"] = Missing(None, purpose.schema).for_matrix
        purpose = Purpose(needs_labels=purpose.needs_labels)
    tokens = [] if purpose.schema else [*Missing(options.get("missing"), None).tokens, *kept]
    if not (is_described or tokens) or len(shape) != 2:
        return purpose
    if purpose.schema:
        raise ArgumentError("the names and types of the features are settled already")
    schema = make_schema(
        engine._handle, shape[1], names, categories, classes, dict.fromkeys(tokens)
    )
    return purpose._replace(schema=schema)


def _make_source(
    engine: Engine,
    source: Source,
    options: Options,
    purpose: Purpose,
    appending: bool = False,
) -> tuple[_native.Source, Purpose]:
    """For anything but files. It takes all of `options`."""
    rest = _sources.batches(source, _sources.take_fields(options))
    is_whole = operator.length_hint(rest) == 1
    first = list(itertools.islice(rest, 1))
    shape = getattr(first[0].features, "shape", ()) if is_whole else ()
    if first and not _sources.is_table(first[0].features):
        purpose = _describe_matrices(engine, first[0], options, purpose, appending)
    reader = _sources.Reader(
        engine._handle, options, purpose.schema, not purpose.labeled, purpose.extends
    )
    _options.refuse_rest(options, "for this kind of data")

    def all_batches() -> Iterator[_sources.Batch]:
        if first:
            yield first.pop()
        yield from rest

    def steps(writer: _native.Writer) -> Iterator[None]:
        if shape and isinstance(shape[0], int):
            _native.expect_rows(writer, shape[0])
        return reader.steps(writer, all_batches())

    return steps, purpose


def _file_options(options: Options) -> Options:
    """Takes all of `options`, for files."""
    for name in _sources.take_fields(options):
        raise ArgumentError(f"`{name}` must name a column of the files")
    taken = _options.take(options, _native.READING)
    _options.refuse_rest(options, "for files")
    return taken


def _input_files(source: Source) -> _native.Texts | None:
    paths = _paths.paths_of(source)
    return None if paths is None else tuple(map(os.fsencode, paths))


def build(
    engine: Engine,
    source: Source,
    path: PathLike | None,
    options: Options,
    reference: Dataset | None = None,
    purpose: Purpose | None = None,
) -> Dataset:
    """Does the work of `ingest`."""
    purpose = purpose or Purpose(reference.schema if reference else None)
    building = _options.take(options, _native.BUILDING)
    place = None if path is None else os.fsencode(path)
    max_bin = building.get("max_bin")
    if reference and max_bin not in (None, reference.cuts.max_bin):
        raise ArgumentError(f"`reference` has cuts of `max_bin` {reference.cuts.max_bin}")

    def request(parsed: _native.Options, purpose: Purpose) -> _native.Build:
        schema = purpose.schema._handle if purpose.schema and not reference else None
        return place, parsed, schema, reference._handle if reference else None, *purpose[1:]

    if inputs := _input_files(source):
        parsed = _options.parse(building | _file_options(options))
        handle = _native.build_from_files(engine._handle, request(parsed, purpose), inputs)
    else:
        parsed = _options.parse(building)
        # A refusal must come before a source that can be read only once is touched.
        if _options.is_cache(path) and engine._ranks == 1:
            _native.check_build(engine._handle, request(parsed, purpose))
        steps, purpose = _make_source(engine, source, options, purpose)
        handle = _native.build(engine._handle, request(parsed, purpose), steps)
    return Dataset(handle, engine, None if path is None else _absolute(path))


def ingest(
    source: Source,
    path: PathLike | None = None,
    *,
    label: Any = None,
    weight: Any = None,
    qid: Any = None,
    feature_names: Sequence[str] | None = None,
    categories: Mapping[Any, Sequence[Any]] | None = None,
    classes: Sequence[Any] | None = None,
    reference: Dataset | None = None,
    engine: Engine | None = None,
    **options: Any,
) -> Dataset:
    """Reads data once, makes a cache of it, and opens that.

    Args:
        source: One of these:

            - a path, a pattern or a list of them: CSV, LIBSVM, .npy or Parquet, or folders;
            - a table with `__arrow_c_stream__`, as pandas, Polars, DuckDB and pyarrow have;
            - a matrix: NumPy's, SciPy's, or one on a GPU, as CuPy's and PyTorch's;
            - a tuple `(X, y)` of a table or matrix and its labels, or a dict of its fields;
            - an iterable of tables, matrices or such tuples, which is read once.
        path: The cache's directory: new, empty, or a cache. That is reused if these files and
            options made it, and otherwise replaced, which takes `force` if it has been appended to
            or amended. None makes a temporary one.
        label: A column's name or number; or an array, if the source is one table or matrix.
        weight: Likewise.
        qid: Likewise. Adjacent rows with one value are a query group.
        feature_names: For matrices.
        categories: For matrices: the names behind the codes of each categorical feature.
        classes: For matrices: the names behind the labels 0, 1 and so on.
        reference: Take features and cuts from this dataset, as a validation set must. Without
            options for an engine, share its budget too.
        engine: One whose budget the dataset is to share.
        **options: Those of `pagewood ingest`, such as `memory`, `max_bin`, `ignore`, `categorical`,
            `missing` and `drop_unlabeled`. Also the other fields, given as `label` is:
            `base_margin`, `label_lower_bound` and `label_upper_bound`; and for a matrix, the arrays
            `group`, `group_weight` and `feature_weights`.

    Raises:
        InputError: The data is wrong. A cache that was at `path` is as it was, after any failure.
        BudgetError: The budget is too small.
    """
    if reference is not None and not isinstance(reference, Dataset):
        raise ArgumentError("`reference` takes a dataset: `open` gives that of a cache")
    options |= {"label": label, "weight": weight, "qid": qid, "feature_names": feature_names}
    options |= {"categories": categories, "classes": classes}
    engine = choose_engine(engine, options, reference.engine if reference else None)
    return build(engine, source, path, options, reference)


def as_dataset(
    source: Source,
    options: Options,
    usual: Engine | None = None,
    reference: Dataset | None = None,
    purpose: Purpose | None = None,
) -> Dataset:
    """A dataset as it is, a cache opened, or a temporary cache of anything else."""
    if isinstance(source, Dataset):
        _options.refuse_rest(options, "for a dataset that is open already")
        return source
    engine = choose_engine(options.pop("engine", None), options, usual)
    if _options.is_cache(source):
        _options.refuse_rest(options, "for a cache that exists")
        return open(source, engine=engine)
    return build(engine, source, None, options, reference, purpose)
