"""Each PostgreSQL type arrives exactly, or the run says what it could not carry."""

import json
import random
from datetime import date, datetime
from decimal import Decimal

import pytest
from deltalake import DeltaTable

from support.environment import seeds
from support.postgres import Database
from support.postgres_types import AS_TEXT, ODD_SETTINGS, TYPED
from support.rows import assert_same_rows, delta_rs_rows, spark_rows


@pytest.fixture
def load(inlet, postgres, tmp_path):
    """Runs SQL that makes table t, copies it, and gives the rows and the report."""

    def run(statements, *args, status=0):
        postgres.execute(statements)
        report = inlet("copy", postgres.url, "t", "--table", "t", *args, status=status).json
        return (delta_rs_rows(tmp_path / "t") if status == 0 else None), report

    return run


def types_of(table):
    return {
        field["name"]: field["type"] for field in json.loads(DeltaTable(table).schema().to_json())["fields"]
    }


def set_aside(table):
    files = (table / "_inlet/rejected").rglob("*.jsonl")
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def test_every_type_whatever_the_database_settings(load, postgres, tmp_path):
    cases = TYPED + [(name, text, "string", text) for name, text in AS_TEXT]
    postgres.execute(
        "create type mood as enum ('ok', 'sad'); create type pair as (n int, b bytea);"
        f"create table t ({', '.join(f'c{i} {case[0]}' for i, case in enumerate(cases))});"
        "insert into t default values"
    )
    postgres.execute(f"insert into t values ({', '.join(['%s'] * len(cases))})", [case[1] for case in cases])
    rows, report = load("".join(f"alter database {postgres.name} set {one};" for one in ODD_SETTINGS))

    assert list(types_of(tmp_path / "t").values()) == [case[2] for case in cases]
    values = {f"c{i}": case[3] for i, case in enumerate(cases)}
    assert_same_rows(rows, [values, dict.fromkeys(values)])
    assert report["warnings"] == []


def test_arrays(load):
    rows, _ = load("""
        create domain price as numeric(5,2); create domain ints as int[]; create type pair as (a int, b text);
        create table t (i int8[], n numeric(6,1)[], d date[], u uuid[], p price[], s ints, ss ints[],
                        c pair[], b box[], v interval[], j jsonb[]);
        insert into t values ('{1,null}', '{1.5}', '{2024-02-29}', '{}', '{3.25}', '{4}', '{"{1,2}"}',
                              array[(1, 'x y'), null]::pair[], '{(1,1),(0,0);(2,2),(1,1)}', '{1 day}', '{1}');
        insert into t default values""")
    expected = {
        "i": [1, None],
        "n": [Decimal("1.5")],
        "d": [date(2024, 2, 29)],
        "u": [],
        "p": [Decimal("3.25")],
        "s": [4],
        "ss": ["{1,2}"],
        "c": ['(1,"x y")', None],
        "b": ["(1,1),(0,0)", "(2,2),(1,1)"],
        "v": ["1 day"],
        "j": ["1"],
    }
    assert_same_rows(rows, [expected, dict.fromkeys(expected)])


@seeds(sample=2, full=30)
def test_decoders_agree_with_the_servers_text(load, postgres, seed):
    rng = random.Random(seed)

    def number(whole, fraction):
        def digits(limit):
            return "".join(rng.choices("0000123456789", k=rng.randint(0, limit)))

        return f"{rng.choice('+-')}0{digits(whole)}.{digits(fraction)}"

    shapes = [(p, rng.randint(0, p)) for p in (1, 4, 9, 18, 19, 38, *rng.sample(range(2, 38), 6))]
    columns = {f"n{i}": f"numeric({p},{s})" for i, (p, s) in enumerate(shapes)}
    columns |= {"n": "numeric", "u": "uuid", "d": "date", "ts": "timestamp", "s": "text"}
    postgres.execute(f"create table t ({', '.join(f'{name} {kind}' for name, kind in columns.items())})")
    with postgres.connect().cursor().copy("copy t from stdin") as copy:
        for _ in range(5000):
            row = [number(p - s, s) for p, s in shapes]
            moment = datetime.min + rng.random() * (datetime.max - datetime.min)
            row += [
                f"{number(50, 50)}e{rng.randint(-40, 40)}",
                rng.randbytes(16).hex(),
                moment.date(),
                moment,
            ]
            row += ["".join(rng.choices("aé🙂\n", k=rng.randint(0, 70)))]
            copy.write_row([None if rng.random() < 0.1 else value for value in row])
    rows, _ = load("analyze t")

    selected = ", ".join(f"{name}::text" if name in ("n", "u") else name for name in columns)
    assert_same_rows(rows, postgres.rows(f"select {selected} from t"))


def test_misread_postgresql_unbounded_numeric(load):
    rows, _ = load(
        "create table t (n numeric); insert into t values (0.000000000001), (1e20), (1e45), ('NaN')"
    )
    assert [row["n"] for row in rows] == ["0.000000000001", "1" + "0" * 20, "1" + "0" * 45, "NaN"]


def test_misread_postgresql_numeric_nan(load, inlet, postgres):
    rows, report = load("create table t (id int, v numeric(8,3)); insert into t values (1, 'NaN'), (2, 1.5)")
    assert_same_rows(rows, [{"id": 1, "v": None}, {"id": 2, "v": Decimal("1.500")}])
    assert report["warnings"] == ["column 'v': NaN or infinite decimal stored as NULL (1 value)"]
    strict = inlet("copy", postgres.url, "strict", "--table", "t", "--strict", status=1).json
    assert "column 'v'" in strict["error"]["message"]


INFINITIES = """create table t (ts timestamp, d date);
    insert into t values ('infinity', 'infinity'), ('-infinity', '-infinity')"""
CLAMPED = [{"ts": datetime.max, "d": date.max}, {"ts": datetime.min, "d": date.min}]


def test_misread_postgresql_infinity(load):
    rows, report = load(INFINITIES)
    assert_same_rows(rows, CLAMPED)
    assert report["warnings"] == [
        f"column '{name}': infinite date clamped to year 1 or 9999 (2 values)" for name in ("d", "ts")
    ]


def test_spark_reads_clamped_infinities(load, spark, tmp_path):
    load(INFINITIES)
    assert_same_rows(spark_rows(spark, tmp_path / "t"), CLAMPED)


def test_misread_postgresql_multi_dimensional_array(load):
    _, report = load(
        "create table t (id int primary key, a text[]);"
        "insert into t values (1, '{p,q}'), (2, '{{p,q},{r,s}}')",
        status=1,
    )
    assert "row with id=2, column 'a': '{{p,q},{r,s}}'" in report["error"]["message"]
    assert '"a"::text' in report["error"]["hint"]


def test_refused_postgresql_enum_array(load):
    rows, _ = load(
        "create type mood as enum ('ok', 'sad'); create table t (m mood[]); insert into t values ('{sad,ok}')"
    )
    assert rows == [{"m": ["sad", "ok"]}]


def test_misread_postgresql_domain(load, tmp_path):
    rows, _ = load("""create domain d1 as numeric(9,2); create domain d2 as d1;
        create table t (v d2); insert into t values (12.34)""")
    assert rows == [{"v": Decimal("12.34")}]
    assert types_of(tmp_path / "t") == {"v": "decimal(9,2)"}


def test_bad_rows_are_set_aside_whole_and_their_neighbours_stay(load, tmp_path):
    rows, report = load(
        """create table t (id int primary key, d date, a int[], v numeric(3));
        insert into t select i, '2024-01-01', '{1}', 1 from generate_series(1, 1000) i;
        update t set d = '20245-01-01', v = 'NaN' where id = 300;
        update t set d = '0044-03-15 BC', a = null where id = 301;
        update t set a = '[0:1]={7,8}' where id = 1000""",
        "--on-bad-row",
        "quarantine",
    )
    assert sorted(row["id"] for row in rows) == [i for i in range(1, 1000) if i not in (300, 301)]
    assert report["rows_rejected"] == 3
    assert not any("NaN" in warning for warning in report["warnings"])
    assert [json.loads(row["raw"]) for row in set_aside(tmp_path / "t")] == [
        {"id": "300", "d": "20245-01-01", "a": "{1}", "v": "NaN"},
        {"id": "301", "d": "0044-03-15 BC", "a": None, "v": "1"},
        {"id": "1000", "d": "2024-01-01", "a": "[0:1]={7,8}", "v": "1"},
    ]


@pytest.mark.parametrize(("encoding", "names"), [("SQL_ASCII", ["ok"]), ("LATIN1", ["café", "ok"])])
def test_text_in_other_encodings(inlet, postgres, tmp_path, encoding, names):
    other = Database(postgres.server, f"{postgres.name}_other", postgres._cleanup)
    postgres.execute(f"create database {other.name} template template0 encoding '{encoding}' locale 'C'")
    other.execute(r"create table t (s text); insert into t values (E'caf\351'), ('ok')")
    report = inlet("copy", other.url, "t", "--table", "t", "--on-bad-row", "quarantine").json
    assert [row["s"] for row in delta_rs_rows(tmp_path / "t")] == names
    assert report["rows_rejected"] == 2 - len(names)
    postgres.execute(f"drop database {other.name} with (force)")
