"""XGBoost predicts as Pagewood does on real files. These are skipped where the files are absent."""

import string


def test_higgs(train, real_file):
    data = real_file("higgs_7k.tsv.gz")
    model = train(data, "--label", 0, "--objective", "binary:logistic")
    model.assert_agrees(data, model.encode_csv(data, "\t", range(1, 29)))


def test_agaricus(train, real_file):
    data = real_file("agaricus.txt.train.gz")
    model = train(data, "--objective", "binary:logistic")
    model.assert_agrees(data, model.encode_libsvm(data))


def test_diamonds(train, real_file):
    data = real_file("diamonds.csv.gz")
    model = train(data, "--label", "price")
    assert (1,) in model.splits("split_type")
    model.assert_agrees(data, model.encode_csv(data))


def test_flights(train, real_file):
    data = real_file("nycflights13_flights.csv.gz")
    model = train(data, "--label", "arr_delay", "--drop-unlabeled", "--ignore", "arr_time,air_time")
    assert (1,) in model.splits("split_type")
    model.assert_agrees(data, model.encode_csv(data))


def test_letter(train, real_file):
    data = real_file("letter-recognition.data.gz")
    model = train(data, "--label", 0, "--objective", "multi:softprob")
    assert model.names["classes"] == list(string.ascii_uppercase)
    model.assert_agrees(data, model.encode_csv(data, columns=range(1, 17)))
