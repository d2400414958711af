"""When schedules are due: Quartz expressions against a model, daylight saving, and a Copy job's kinds."""

import calendar
import itertools
import json
import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from support.copyjob import activity, copy_job, save
from support.environment import seeds
from support.pipelines import Pipelines, cursor, spec, table

MONTHS = [name.upper() for name in calendar.month_abbr[1:]]
WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
ZONES = [
    "UTC",
    "America/New_York",
    "Europe/London",
    "Australia/Lord_Howe",
    "America/Santiago",
    "Asia/Kathmandu",
]


@pytest.fixture
def schedule(inlet):
    pipelines = Pipelines(inlet)
    pipelines.create(spec(table("orders", **cursor("id"))))
    return lambda *args, **options: pipelines("schedule", "shop", *args, **options)


def next_times(schedule, cron, after, count, zone="UTC"):
    return schedule("--cron", cron, "--timezone", zone, "--after", after, "--next", count).json["next_times"]


def draw_field(rng, least, most, names=()):
    """A field's text, and the values that it was made from."""

    def spell(value):
        return (
            rng.choice([str.upper, str.lower])(names[value - least])
            if names and rng.random() < 0.5
            else value
        )

    every = list(range(least, most + 1))
    texts, values = [], set()
    for _ in range(rng.choice([1, 1, 2])):
        a, b, step = rng.choice(every), rng.choice(every), rng.randint(1, most // 2)
        run = (every * 2)[a - least :][: (b - a) % len(every) + 1]
        text, chosen = rng.choice(
            [
                ("*", every),
                (f"*/{step}", every[::step]),
                (f"{spell(a)}", [a]),
                (f"{a}/{step}", every[a - least :: step]),
                (f"{spell(a)}-{spell(b)}", run),
                (f"{a}-{b}/{step}", run[::step]),
            ]
        )
        texts.append(text)
        values.update(chosen)
    return ",".join(texts), sorted(values)


def draw_days(rng):
    """Both fields of the day, and a function from a month's dates to those that they mean."""

    def nearest_weekday(days, index):
        if not 0 <= index < len(days):
            return []
        return [min((day for day in days if day.weekday() < 5), key=lambda day: abs(day - days[index]))]

    def on(days, weekdays):
        return [day for day in days if day.isoweekday() % 7 + 1 in weekdays]

    n, back, w, k = (
        rng.choice([1, 2, 15, 29, 30, 31]),
        rng.randint(0, 30),
        rng.randint(1, 7),
        rng.randint(1, 5),
    )
    numbers, weekdays = draw_field(rng, 1, 31), draw_field(rng, 1, 7, WEEKDAYS)
    return rng.choice(
        [
            (numbers[0], "?", lambda days: [day for day in days if day.day in numbers[1]]),
            ("?", weekdays[0], lambda days: on(days, weekdays[1])),
            ("L", "?", lambda days: days[-1:]),
            (f"L-{back}", "?", lambda days: days[::-1][back : back + 1]),
            ("LW", "?", lambda days: nearest_weekday(days, len(days) - 1)),
            (f"L-{back}W", "?", lambda days: nearest_weekday(days, len(days) - 1 - back)),
            (f"{n}W", "?", lambda days: nearest_weekday(days, n - 1)),
            ("?", f"{w}L", lambda days: on(days, [w])[-1:]),
            ("?", f"{WEEKDAYS[w - 1]}#{k}", lambda days: on(days, [w])[k - 1 : k]),
            ("?", "L", lambda days: on(days, [7])),
        ]
    )


def instants(wall, zone, repeats):
    """When a wall-clock time comes."""
    both = sorted(wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if both[0].astimezone(zone).replace(tzinfo=None) == wall:
        return both if repeats else both[:1]
    jump = both[0].replace(second=0)
    while jump.astimezone(zone).replace(tzinfo=None) < wall:
        jump += timedelta(minutes=1)
    return [jump]


def model(fields, pick_days, zone, after, count):
    seconds, minutes, hours, months, years = fields
    found = set()
    for year, month in itertools.product(years, months):
        days = [date(year, month, n + 1) for n in range(calendar.monthrange(year, month)[1])]
        for day in pick_days(days):
            if day < after.astimezone(zone).date() - timedelta(days=1):
                continue
            if len(found) >= count:
                return sorted(found)[:count]
            for parts in itertools.product(hours, minutes, seconds):
                wall = datetime.combine(day, time(*parts))
                found.update(at for at in instants(wall, zone, len(hours) == 24) if at > after)
    return sorted(found)[:count]


def near_a_change(rng, zone):
    at = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=rng.randrange(8760))
    for later in (at + timedelta(hours=hours) for hours in range(8760)):
        if later.astimezone(zone).utcoffset() != at.astimezone(zone).utcoffset():
            return later + timedelta(seconds=rng.randint(-3 * 3600, 1800))
    return at


@seeds(sample=2, full=60)
def test_expressions_agree_with_a_model(schedule, seed):
    rng = random.Random(seed)
    for _ in range(25):
        zone = ZoneInfo(rng.choice(ZONES))
        second = rng.choice([("0", [0]), ("7,59", [7, 59]), ("50-10/15", [5, 50])])
        minute, hour = draw_field(rng, 0, 59), draw_field(rng, 0, 23)
        month, (day, weekday, pick_days) = draw_field(rng, 1, 12, MONTHS), draw_days(rng)
        year = rng.choice(
            [("", range(2026, 2200)), ("2027-2029", range(2027, 2030)), ("2028/15", range(2028, 2200, 15))]
        )
        if rng.random() < 0.4:
            month, year, day, weekday, pick_days = (
                ("*", range(1, 13)),
                ("*", range(2026, 2200)),
                "*",
                "?",
                list,
            )
        elif rng.random() < 0.7:
            minute, hour = ("30", [30]), ("2", [2])
        after = near_a_change(rng, zone)
        cron = " ".join([second[0], minute[0], hour[0], day, month[0], weekday, year[0]])
        expected = model(
            [each[1] for each in (second, minute, hour, month, year)], pick_days, zone, after, 40
        )
        actual = next_times(schedule, cron, after.isoformat(), 40, zone.key)
        assert [datetime.fromisoformat(each) for each in actual] == expected, (cron, zone.key, after)


def test_both_changes_of_the_clocks(schedule):
    def times(cron, after, count):
        return [each[5:16] for each in next_times(schedule, cron, after, count, "Europe/Paris")]

    assert times("0 30 2 * * ?", "2027-03-27", 3) == ["03-27T01:30", "03-28T01:00", "03-29T00:30"]
    assert times("0 30 2 * * ?", "2027-10-30", 3) == ["10-30T00:30", "10-31T00:30", "11-01T01:30"]
    assert times("0 30 * * * ?", "2027-10-31", 3) == ["10-31T00:30", "10-31T01:30", "10-31T02:30"]
    assert times("0 0 0 30 2 ?", "2027-01-01", 1) == []


def test_wrong_expressions_name_their_field(schedule):
    for cron, message in {
        "*/5 * * * *": "it has 5 fields",
        "0 0 0 * * *": "exactly one of",
        "0 0 0 ? * ?": "exactly one of",
        "0 60 0 * * ?": "the minute must be from 0 to 59, not '60'",
        "0 0 */24 * * ?": "step of the hour",
        "0 0 0 ? * 0": "day of the week must be from 1 to 7",
        "0 0 0 ? * MONDAY": "not 'MONDAY'",
        "0 0 0 ? * 2#6": "after #",
        "0 0 0 ? * 2L,3": "stands alone",
        "0 0 0 32W * ?": "day of the month",
        "0 0 0 L-31 * ?": "after L-",
        "0 0 0 1, * ?": "not ''",
        "0 0 0 1 1 ? 2030-2020": "run backwards",
        "0 0 99999999999 * * ?": "the hour",
    }.items():
        assert message in schedule("--cron", cron, status=1).stderr, cron
    assert "no time zone 'Mars'" in schedule("--cron", "0 0 0 * * ?", "--timezone", "Mars", status=1).stderr
    assert schedule().lines == []


def test_each_kind_of_a_copy_jobs_schedule(inlet, tmp_path):
    save(copy_job([activity("orders")]), tmp_path)

    def write(*configurations, enabled=True):
        bounds = {"startDateTime": "2027-01-10T08:05:00", "endDateTime": "2028-06-01T00:00:00"}
        base = bounds | {"localTimeZoneId": "Eastern Standard Time"}
        entries = [{"enabled": enabled, "configuration": base | each} for each in configurations]
        (tmp_path / ".schedules").write_text(json.dumps({"schedules": entries}))

    def times(*configurations, count=3, **options):
        write(*configurations, **options)
        listed = inlet("scheduler", "list", "--after", "2027-01-01", "--next", count).json
        return [each[2:16] for each in listed["next_times"]]

    assert "no .schedules" in inlet("scheduler", "add", "job", ".", status=2).stderr
    every = {"type": "Cron", "interval": 45}
    write(every)
    inlet("scheduler", "add", "job", ".")
    assert times(every) == ["27-01-10T13:05", "27-01-10T13:50", "27-01-10T14:35"]
    assert times(every, enabled=False) == []
    daily = {"type": "Daily", "times": ["18:00", "06:30"]}
    assert times(daily) == ["27-01-10T23:00", "27-01-11T11:30", "27-01-11T23:00"]
    weekly = {"type": "Weekly", "times": ["09:00"], "weekdays": ["Sunday", "Wednesday"]}
    assert times(weekly) == ["27-01-10T14:00", "27-01-13T14:00", "27-01-17T14:00"]
    assert times(daily, weekly) == ["27-01-10T14:00", "27-01-10T23:00", "27-01-11T11:30"]
    monthly = {"type": "Monthly", "times": ["09:00"], "recurrence": 5}
    day = {"occurrence": {"occurrenceType": "DayOfMonth", "dayOfMonth": 15}}
    assert times(monthly | day, count=9) == [
        "27-01-15T14:00",
        "27-06-15T13:00",
        "27-11-15T14:00",
        "28-04-15T13:00",
    ]
    fifth = {"occurrence": {"occurrenceType": "OrdinalWeekday", "weekIndex": "Fifth", "WeekDay": "Friday"}}
    assert times(monthly | fifth | {"recurrence": 1}) == [
        "27-01-29T14:00",
        "27-04-30T13:00",
        "27-07-30T13:00",
    ]
    assert times(daily | {"localTimeZoneId": "India Standard Time"}, count=1) == ["27-01-10T12:30"]
    assert times(daily | {"localTimeZoneId": "Lunar Standard Time"}) == []
    assert "no time zone 'Lunar Standard Time'" in inlet("scheduler", "list").stderr
