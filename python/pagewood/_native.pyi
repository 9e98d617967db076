"""The extension, from python/native. Handles are capsules; the types here are for mypy only."""

from collections.abc import Callable
from collections.abc import Iterator as _Iterator
from typing import Any, NewType, TypeAlias, TypedDict

Engine = NewType("Engine", object)
Options = NewType("Options", object)
Schema = NewType("Schema", object)
Dataset = NewType("Dataset", object)
Writer = NewType("Writer", object)
Iterator = NewType("Iterator", object)
Page = NewType("Page", object)
Model = NewType("Model", object)
Memory = NewType("Memory", object)

Address: TypeAlias = int | None
Texts: TypeAlias = tuple[str | bytes, ...]
Metrics: TypeAlias = list[tuple[str, float]]

# Address, pgw_type, shape, strides and stream.
Array: TypeAlias = tuple[int, int, tuple[int, int], tuple[int, int], Address]

# Path, options, schema, reference, raw_only, labeled, extends and needs_labels.
Build: TypeAlias = tuple[
    bytes | None, Options, Schema | None, Dataset | None, bool, bool, bool, bool
]
Source: TypeAlias = Callable[[Writer], _Iterator[None]]

# The page's facts, outputs, stride, and the addresses of margins, gradients and hessians.
GradientCallback: TypeAlias = Callable[[dict[str, int], int, int, int, int, int], None]
RoundCallback: TypeAlias = Callable[[dict[str, Any], Metrics], None]
FoldMetrics: TypeAlias = list[tuple[str, float, float, list[float]]]
FoldsCallback: TypeAlias = Callable[[int, int, float, int, int, FoldMetrics], None]

# The page's facts, the width, and the addresses of predictions and terms.
TermsCallback: TypeAlias = Callable[[dict[str, int], int, int, int], None]

# Name, higher_is_better, the number of terms, and the functions for those and for their means.
CustomMetric: TypeAlias = tuple[str, bool, int, TermsCallback, Callable[[list[float]], float]]

# Options; and valid_sets, custom_metrics, init_model, feature_weights, path, on_round, gradients
# and gradient_bound.
Training: TypeAlias = tuple[
    Options,
    tuple[
        tuple[tuple[str, Dataset | None], ...],
        tuple[CustomMetric, ...],
        Model | None,
        bytes | None,
        bytes | None,
        RoundCallback | None,
        GradientCallback | None,
        float,
    ],
]

class DatasetFacts(TypedDict):
    rows: int
    table_rows: int
    features: int
    groups: int
    targets: int
    base_margins: int
    reused: bool
    fingerprint: int
    cuts: tuple[int, int, int, int] | None  # max_bin, offsets, values and fingerprint
    feature_entries: int
    feature_weights: int
    selected_features: int
    schema: Schema

VERSION: str
FOLDS_MAX: int
LABEL: int
NONE: int

# Groups of options.
READING: int
BUILDING: int
TRAINING: int
GENERAL: int

# ranks.c: a communicator, MPI.IN_PLACE, and the types and operations of sums, minima and maxima.
Ranks: TypeAlias = tuple[object, object, tuple[object, ...], tuple[object, ...]]

# options.c. An option is its name, aliases and groups, whether it has a value, and whether a list.
def option_table() -> list[tuple[str, tuple[str, ...], int, bool, bool]]: ...
def options(pairs: tuple[tuple[str, bytes | tuple[bytes, ...]], ...], /) -> Options: ...
def foreign_names(with_refused: bool, /) -> list[str]: ...
def translate(pairs: tuple[tuple[str, bytes], ...], /) -> list[tuple[str, bytes]]: ...

# engine.c
def engine_open(options: Options, ranks: Ranks | None, /) -> Engine: ...
def engine_stats(engine: Engine, /) -> str: ...
def trace_flush(engine: Engine, /) -> None: ...
def reserve(engine: Engine, size: int, what: str, /) -> Memory: ...
def scratch_open(engine: Engine, /) -> int: ...
def warn(engine: Engine, message: str, /) -> None: ...

# schema.c. The facts are the features, label, weight and conventions.
def schema_create(
    engine: Engine, features: int, conventions: str | None, names: Texts, /
) -> Schema: ...
def schema_set_categories(schema: Schema, feature: int, names: Texts, /) -> None: ...
def schema_facts(schema: Schema, /) -> tuple[int, str | None, str | None, str | None]: ...
def schema_names(schema: Schema, /) -> list[str]: ...
def schema_origin(schema: Schema, feature: int, /) -> int: ...
def schema_categories(schema: Schema, feature: int, /) -> list[str] | int | None: ...

# dataset.c
def is_cache(path: bytes, /) -> bool: ...
def cache_remove(engine: Engine, path: bytes, /) -> None: ...
def dataset_open(engine: Engine, path: bytes, /) -> Dataset: ...
def dataset_facts(dataset: Dataset, /) -> DatasetFacts: ...
def dataset_info(dataset: Dataset, /) -> str: ...
def dataset_hit_counts(dataset: Dataset, /) -> int: ...
def dataset_feature_bytes(dataset: Dataset, kind: int, into: int, /) -> None: ...
def dataset_verify(dataset: Dataset, /) -> None: ...
def dataset_view(
    dataset: Dataset,
    rows: tuple[int, int],
    mask: tuple[Address, int],
    draw: tuple[int, float, int, int, bool],
    features: Address,
    /,
) -> Dataset: ...
def dataset_rebin(dataset: Dataset, options: Options, /) -> Dataset: ...
def dataset_recut(dataset: Dataset, /) -> Dataset: ...
def dataset_drop(dataset: Dataset, part: str, /) -> Dataset: ...

# writer.c
def build_from_files(engine: Engine, build: Build, inputs: Texts, /) -> Dataset: ...
def check_build(engine: Engine, build: Build, /) -> None: ...
def build(engine: Engine, build: Build, source: Source, /) -> Dataset: ...
def append_files(dataset: Dataset, options: Options, inputs: Texts, /) -> Dataset: ...
def append(dataset: Dataset, force: bool, source: Source, /) -> Dataset: ...
def amend(dataset: Dataset, source: Source, /) -> Dataset: ...
def push(
    writer: Writer,
    shape: tuple[int, int],
    values: Array | None,
    mask: Array | None,
    offsets: Array | None,
    indices: Array | None,
    csc: bool,
    fields: tuple[tuple[str, Array], ...],
    missing: float | None,
    on_device: bool,
    /,
) -> None: ...
def expect_rows(writer: Writer, rows: int, /) -> None: ...
def push_arrow(
    writer: Writer,
    stream: object,
    labels: Texts,
    weight: str | None,
    qid: str | None,
    base_margins: Texts,
    lower_bound: str | None,
    upper_bound: str | None,
    ignore: Texts,
    categorical: Texts,
    missing: float | None,
    missing_tokens: Texts,
    flags: tuple[bool, bool, bool],  # drop_unlabeled, spares_labels and predicting
    place: tuple[str, int],  # a name, and the number of the first row
    /,
) -> None: ...
def query_id(text: bytes, /) -> int: ...

# pages.c. `device_engine` is None for pages on the host.
def iter_open(dataset: Dataset, kind: int, on_device: bool, /) -> Iterator: ...
def iter_next(iterator: Iterator, device_engine: Engine | None, /) -> Page | None: ...
def page_facts(page: Page, /) -> dict[str, int]: ...
def page_entries(page: Page, device_engine: Engine | None, /) -> int: ...
def page_convert(page: Page, kind: int, /) -> Page: ...
def page_decode(page: Page, offsets: Address, bins: Address, /) -> int: ...
def page_ghist_column(page: Page, feature: int, /) -> tuple[int, ...]: ...
def page_matrix_column(page: Page, feature: int, /) -> tuple[int, ...]: ...
def page_stripes(page: Page, device_engine: Engine | None, /) -> list[tuple[int, ...]]: ...

# dlpack.c. A tensor is its address, (code, bits, lanes), shape and strides.
def dlpack_export(
    owner: object,
    address: int,
    device: int,
    code: int,
    bits: int,
    dimensions: int,
    shape: tuple[int, int],
    versioned: bool,
    /,
) -> object: ...
def dlpack_describe(
    capsule: object, /
) -> tuple[int, tuple[int, int, int], list[int], list[int]]: ...

# boost.c
def train_check(training: Training, /) -> None: ...
def train(dataset: Dataset, training: Training, /) -> Model: ...
def train_many(jobs: tuple[tuple[Dataset, Training], ...], /) -> list[Model]: ...
def cross_validate(
    dataset: Dataset,
    training: Training,
    folding: Options,
    own: tuple[tuple[Dataset, Dataset], ...],
    on_round: FoldsCallback,
    /,
) -> list[Model]: ...
def train_budgets(dataset: Dataset, training: Training, /) -> tuple[int, int, int, int]: ...
def model_load(engine: Engine, path: bytes, /) -> Model: ...
def check_model_path(path: bytes, /) -> None: ...
def model_save(model: Model, path: bytes, /) -> None: ...
def model_engine(model: Model, /) -> Engine: ...
def model_facts(model: Model, /) -> tuple[Schema, str, int, int, int, tuple[int, float] | None]: ...
def predict(
    model: Model, dataset: Dataset, margins: bool, no_base_margin: bool, into: int, /
) -> None: ...
def evaluate(model: Model, dataset: Dataset, options: Options, /) -> Metrics: ...
def importance(model: Model, into: int, /) -> None: ...

# command.c
def main(words: Texts, /) -> int: ...
