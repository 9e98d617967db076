"""A table gives the same model and predictions whichever way it comes in."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pagewood

ROWS = 240
PARAMS = {"max_depth": 5, "eta": 0.5, "min_child_weight": 0}
WORDS = ["Oslo", "Łódź", "a,b", 'say "x"', "two\nlines", "7th", "-", "none", "#1", "TRUE story"]


def random_column(random, kind):
    """Gives an Arrow array, and the rank of each value among those that the column can have."""
    ranks = random.integers(0, 6, ROWS)
    day = np.datetime64("2024-02-27")
    values = {
        "fractions": lambda: np.sort(random.normal(size=6))[ranks],
        "integers": lambda: ranks - 2,
        "large integers": lambda: ranks + int(random.choice([20240101, -(2**31), 10**15])),
        "booleans": lambda: ranks % 2 == 1,
        "words": lambda: random.choice(WORDS, 6, replace=False)[ranks],
        "dates": lambda: day + ranks,
        "seconds": lambda: day + ranks.astype("m8[s]"),
        "milliseconds": lambda: day + (250 * ranks).astype("m8[ms]"),
    }[kind]()
    gaps = random.random(ROWS) < random.choice([0, 0.15])
    return pa.array(values, mask=gaps), np.where(
        gaps, 7, ranks % 2 if kind == "booleans" else ranks
    )


def random_table(seed):
    random = np.random.default_rng(seed)
    kinds = ["fractions", "integers", "large integers", "booleans", "words", "dates", "seconds"]
    kinds = list(random.permutation([*kinds, "milliseconds"]))
    columns, y = {}, np.zeros(ROWS)
    for kind in kinds:
        columns[kind], ranks = random_column(random, kind)
        y += random.normal(size=8)[ranks]
    return pa.table(columns | {"y": y})


def as_csv(table):
    pa.csv.write_csv(table, "arrow.csv")
    return "arrow.csv", {}


def as_csv_of_pandas(table):
    table.to_pandas().to_csv("pandas.csv", index=False)
    return "pandas.csv", {}


def as_parquet(table):
    pq.write_table(table, "table.parquet", row_group_size=70)
    return "table.parquet", {}


def as_arrays(table, names=None):
    """Categories are codes, and times are seconds."""
    names = names or sorted(set(table["words"].drop_null().to_pylist()), key=str.encode)

    def numbers(column):
        if pa.types.is_string(column.type):
            return [np.nan if name is None else names.index(name) for name in column.to_pylist()]
        if pa.types.is_temporal(column.type):
            milliseconds = column.cast(pa.timestamp("ms")).cast("int64")
            return milliseconds.to_numpy(zero_copy_only=False) / 1000
        return column.cast("float64", safe=False).to_numpy(zero_copy_only=False)

    features = table.drop_columns("y")
    options = {"feature_names": features.column_names, "categories": {"words": names}}
    return np.column_stack([numbers(column) for column in features]), options


FORMATS = [
    as_csv,
    as_csv_of_pandas,
    as_parquet,
    lambda table: (table.to_pandas(), {}),
    lambda table: (polars.from_arrow(table), {}),
    as_arrays,
]


def trees(model):
    model.save("trees.json")
    return json.loads(Path("trees.json").read_text())["learner"]["gradient_booster"]["model"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_every_pair_of_formats_agrees(seed):
    table = random_table(seed)
    y = table["y"].to_numpy()
    models = []
    for write in FORMATS:
        source, options = write(table)
        label = y if write is as_arrays else "y"
        models.append(pagewood.train(PARAMS, source, rounds=40, label=label, **options))
        assert trees(models[-1]) == trees(models[0])

    # Other rows in another order meet their categories in another order too.
    chosen = np.random.default_rng(seed).permutation(ROWS)[: ROWS // 2]
    names = list(models[0].schema.categories("words"))
    expected = models[0].predict(table)[chosen]
    assert_allclose(expected, y[chosen], atol=0.2)
    for write in FORMATS:
        rows = table.take(chosen)
        source, _ = as_arrays(rows, names) if write is as_arrays else write(rows)
        for model in models:
            # Nothing tells a model that a matrix's numbers were times.
            if model is models[-1] and write is not as_arrays:
                source = as_seconds(rows, write)
            assert_array_equal(model.predict(source), expected)


def as_seconds(table, write):
    matrix, options = as_arrays(table)
    for at, name in enumerate(options["feature_names"]):
        if pa.types.is_temporal(table[name].type):
            table = table.set_column(at, name, pa.array(matrix[:, at], from_pandas=True))
    return write(table)[0]


def fit(source, **options):
    params = {"eta": 1, "reg_lambda": 0, "min_child_weight": 0}
    return pagewood.train(params, source, rounds=3, **({"label": "y"} | options))


def fit_on(source, init_model=None):
    params = {"eta": 1, "reg_lambda": 0, "min_child_weight": 0}
    return pagewood.train(params, source, rounds=3, init_model=init_model)


def table_of(values, labels):
    return pd.DataFrame({"x": values * 10, "y": np.array(labels * 10, float)})


def text(content, name="rows.csv"):
    Path(name).write_text(content)
    return name


@pytest.mark.parametrize("token", ["NA", "None", "null", "?", "N/A"])
def test_a_token_that_is_a_known_category_is_that_category(token):
    model = fit(table_of([token, "EU", None], [1, 2, 3]))
    rows = text(f"x,y\n{token},1\nEU,2\n,3\n")
    assert_allclose(model.predict(rows), [1, 2, 3], atol=1e-4)
    assert model.evaluate(rows)["rmse"] < 1e-4

    data = pagewood.ingest(table_of([token, "EU"], [1, 2]), "data.pgw", label="y").append(rows)
    assert list(data.feature_entries()) == [22]


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["7", "8"], [7.0, 8.0]),
        (["01234", "00077"], [1234, 77]),
        ([7, 8], ["7.0", "8.0"]),
        ([0.5, 1.25], ["0.50", "1.25"]),
        (["True", "False"], [True, False]),
        ([True, False], ["TRUE", "false"]),
        ([" a", "b "], ["a", "b"]),
    ],
)
def test_a_category_is_found_however_it_is_spelled(trained, later):
    model = fit(table_of([*trained, None], [1, 2, 3]), categorical=["x"])
    frame = pd.DataFrame({"x": later})
    frame.to_csv("later.csv", index=False)
    for source in (frame, "later.csv"):
        assert_allclose(model.predict(source), [1, 2], atol=1e-4)


def test_a_matrix_is_refused_where_a_code_could_be_a_category():
    table = table_of([2, -1, 0], [1, 2, 3])
    model = fit(table, categorical=["x"])
    data = pagewood.ingest(table, label="y", categorical=["x"])
    for call in (model.predict, data.append, lambda rows: fit_on(rows, model)):
        with pytest.raises(pagewood.InputError, match=r'codes of "x".*0 could be.*-1'):
            call((np.array([[0]]), [1]))

    # Elsewhere a code is one, and a category is not.
    model = fit(table_of([94110, 10001], [1, 2]), categorical=["x"])
    assert_allclose(model.predict(np.array([[0], [1]])), [2, 1], atol=1e-4)
    with pytest.raises(pagewood.InputError, match="not a category's code"):
        model.predict(np.array([[94110]]))


@pytest.mark.parametrize("through", [lambda rows: rows, pagewood.ingest])
def test_durations_and_bare_numbers_are_not_mixed(through):
    days = table_of(list(pd.to_timedelta([1, 2], unit="D")), [1, 2])
    numbers = table_of([1, 2], [1, 2])
    for trained, later in [(days, numbers), (numbers, days)]:
        with pytest.raises(pagewood.InputError, match="durations"):
            fit(trained).predict(through(later))


def test_a_model_of_format_1_may_have_had_durations():
    days = table_of(list(pd.to_timedelta([1, 2], unit="D")), [1, 2])
    fit(table_of([86400, 172800], [1, 2])).save("model.json")
    stored = json.loads(Path("model.json").read_text())
    stored["pagewood"] = json.loads(stored["learner"]["attributes"].pop("pagewood")) | {"format": 1}
    del stored["pagewood"]["checksum"]
    Path("model.json").write_text(json.dumps(stored))
    pagewood.load_model("model.json").save("again.json")
    for path in ("model.json", "again.json"):
        with pytest.warns(pagewood.PagewoodWarning, match="read as seconds"):
            assert_allclose(pagewood.load_model(path).predict(days), days["y"], atol=1e-4)


@pytest.mark.parametrize("through", [lambda rows: rows, pagewood.ingest])
def test_a_survival_model_of_numbers_refuses_dates(through):
    model = pagewood.train(
        {"objective": "survival:aft", "min_child_weight": 0},
        table_of([20240101, 20250101], [1, 2]).assign(z=lambda rows: rows["y"] ** 3),
        label_lower_bound="y",
        label_upper_bound="z",
        rounds=1,
    )
    with pytest.raises(pagewood.InputError, match="dates"):
        model.predict(through(pd.DataFrame({"x": pd.to_datetime(["2024-01-01"])})))


@pytest.mark.parametrize(
    "values", [pd.to_timedelta([1, 2, 3], unit="D"), np.float32([0.1, 0.2, 3e-7])]
)
def test_a_categorical_matches_its_own_files(values):
    table = pd.DataFrame({"x": pd.Categorical(values), "y": [1.0, 2, 3]})
    table.to_parquet("rows.parquet")
    table.to_csv("rows.csv", index=False)
    for trained, later in [(table, "rows.csv"), (table, "rows.parquet"), ("rows.parquet", table)]:
        assert_allclose(fit(trained).predict(later), table["y"], atol=1e-4)


def test_query_ids_that_differ_in_zeros_are_different_queries():
    ids = ["1", "01", "0", "-1", "00"]
    table = pd.DataFrame({"x": range(5), "q": ids, "y": 1})
    table.to_csv("rows.csv", index=False)
    for source, qid in [(table, "q"), ("rows.csv", "q")]:
        assert pagewood.ingest(source, label="y", qid=qid).groups == 5
    assert pagewood.ingest(np.c_[:2], qid=np.array(ids[:2])).groups == 2


@pytest.mark.parametrize("as_file", [False, True])
def test_text_may_follow_an_empty_column(as_file, saved):
    first = text("w,x,c,y\n1,,p,0\n2,,q,0\n", "first.csv")
    later = pd.DataFrame({"w": 1, "x": ["b", "a"], "c": ["r", "p"], "y": [1.0, 2]})
    later.to_csv("later.csv", index=False)
    pagewood.ingest(first, "data.pgw", label="y").append("later.csv" if as_file else later)
    data = pagewood.open("data.pgw")
    data.verify()
    assert data.schema.categories("x") == ["a", "b"]
    assert_allclose(fit_on(data).predict(later), later["y"], atol=1e-4)
    assert saved(fit_on(data.recut())) == saved(fit([first, "later.csv"]))


def test_a_row_may_be_spelled_as_its_header():
    model = fit(table_of(["a", "x", "b"], [1, 2, 3]))
    assert_allclose(model.predict(text("x\na\nx\nb\n")), [1, 2, 3], atol=1e-4)
    assert pagewood.ingest(text("0,1\n1,1\n0,1\n"), header=True).rows == 2
    assert pagewood.ingest(text("x\n1\nx\n2\n")).rows == 2


def test_a_first_record_of_tabs_gets_a_prediction():
    model = pagewood.train({}, (np.c_[:8, :8], np.arange(8)), rounds=1)
    assert_array_equal(model.predict(text("\t\n1\t1\n")), model.predict(text(",\n1,1\n")))
    assert len(model.predict(text("\t\n1\t1\n"))) == 2


def test_booleans_are_the_same_classes_everywhere():
    frame = pd.DataFrame({"x": [0, 1] * 10, "y": [False, True] * 10})
    frame.to_csv("rows.csv", index=False)
    for source in (frame, "rows.csv"):
        params = {"objective": "binary:logistic"}
        model = pagewood.train(params, source, rounds=5, label="y")
        assert list(model.schema.classes) == ["false", "true"]
        for rows in (frame, "rows.csv"):
            assert model.evaluate(rows, metric="error")["error"] == 0


@pytest.mark.parametrize("through", [lambda frame: (frame, {}), as_csv_of_pandas, as_parquet])
def test_a_change_of_kind_is_refused(through):
    days = list(pd.to_datetime(["2024-01-01", "2024-06-01"]))
    times, numbers = table_of(days, [1, 2]), table_of([day.value for day in days], [1, 2])
    for first, second in [(times, numbers), (numbers, times)]:
        data = pagewood.ingest(first, label="y")
        model = fit(data, label=None)
        source, _ = through(pa.Table.from_pandas(second))
        for use in (model.predict, model.evaluate, data.append):
            with pytest.raises(pagewood.InputError, match='"x"'):
                use(source)


@pytest.mark.parametrize("through", [lambda frame: (frame, {}), as_csv_of_pandas, as_parquet])
@pytest.mark.parametrize("stray_at", [0, 99])
def test_guards_apply_to_every_source_in_any_order(through, stray_at):
    def source(values):
        return through(pa.table({"x": values, "y": np.arange(100.0)}))[0]

    with pytest.warns(pagewood.PagewoodWarning, match="looks like an identifier"):
        pagewood.ingest(source([f"user{i}" for i in range(100)]), label="y")
    measures = [f"{i}.5" for i in range(100)]
    measures[stray_at] = "unknown"
    with pytest.raises(pagewood.InputError, match="unknown"):
        pagewood.ingest(source(measures), label="y")
    data = pagewood.ingest(pa.table({"y": [1.0], "z": [1]}), label="y")
    more = through(pa.table({"x": [1], "y": [2.0], "z": [2]}))[0]
    with pytest.warns(pagewood.PagewoodWarning, match='no column "x"'):
        data.append(more)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,z\n1,0\n,\n2,0\n", [1, 3, 2]),
        ("x,z\n,\n1,0\n\n2,0\n,\n,\n\n", [3, 1, 2]),
        ('x;z\r\n"";""\r\n2;0\r\n', [3, 2]),
        ("x,z,note\n1,0,\n,,\n,,seen\n", [1, 3, 3]),
    ],
)
def test_each_record_gets_a_prediction(command, content, expected):
    fit(table_of([1, 2, None], [1, 2, 3]).assign(z=0)).save("model.json")
    lines = command("predict", "model.json", text(content)).stdout.split()
    assert_allclose(np.array(lines, float), expected, atol=1e-4)
