"""The files, databases and stores that the manual's examples speak of, all local or on loopback."""

import json
import re
import shutil
import uuid
from contextlib import ExitStack, closing
from functools import cached_property

from servers import mysql, postgres
from servers.salesforce.org import Field
from servers.sqlserver import instance
from support.alerts import MailServer
from support.environment import ROOT, require_program
from support.manual import RUN, blocks
from support.odbc import odbc_url
from support.pipelines import cursor, schema, spec
from support.postgres import Database
from support.salesforce import NAME, add_accounts, report_of, url_of
from support.sources import SqliteFile
from support.web import WebServer

# No other program is on the examples' PATH.
PROGRAMS = "cat cp date gzip head jq ls mkdir mkfifo mv psql rm sqlite3 tail tar wc".split()  # noqa: SIM905

# A command that goes on until it is stopped is stopped after its first line.
PREAMBLE = r"""
inlet() {
  local status=0 line
  local endless='^(copy|run|autoload) .*--(continuous|trigger (continuous|[0-9]+[smh])) |^scheduler (-|$)'
  if [[ "$* " =~ $endless ]]; then
    exec 4<&0 3< <(exec inlet "$@" <&4)
    if read -r line <&3 && [[ $line != *'"failed"'* ]]; then echo "$line"; else status=1; fi
    kill $!
    cat <&3 >/dev/null
  else
    command inlet "$@" || status=$?
  fi
  # bash overlooks a failure before && or within "$(...)".
  ((status == 0)) || echo "inlet $*" >>"$HOME/failures"
  return $status
}
"""


def shop_sql(timestamp="timestamp", *tables):
    orders = f"""
        create table orders (id int primary key, customer_id int, quantity int, total decimal(9, 2),
            region varchar(9), is_test boolean, placed_at {timestamp}, updated_at {timestamp});
        insert into orders values (1, 1, 1, 34.90, 'EU', false, '2026-03-01 09:00:00', '2026-03-01 09:00:00'),
            (2, 2, 4, 125.00, 'US', false, '2026-03-02 10:00:00', '2026-03-02 10:00:00');"""
    return orders + "".join(people_sql(table, timestamp) for table in ("customers", *tables))


def people_sql(table, timestamp):
    return f"""
        create table {table} (id int primary key, name varchar(20),
            changed {timestamp}, updated_at {timestamp});
        insert into {table} values (1, 'Amara', '2026-03-01 09:00:00', '2026-03-01 09:00:00'),
            (2, 'Jonas', '2026-03-02 10:00:00', '2026-03-02 10:00:00');"""


class World:
    """Each method makes something that examples name, and returns what they are to say instead."""

    def __init__(self, inlet, request, cleanup: ExitStack):
        self.inlet, self.fixture, self.cleanup = inlet, request.getfixturevalue, cleanup
        self.folder = inlet.folder
        self.script = ""
        self._databases: dict[str, Database] = {}
        self._buckets: dict[str, str] = {}
        self._connections: set[str] = set()

    def keep(self, match):
        return match[0]

    def postgres(self, match):
        database = self._database(match["name"])
        self.inlet.env["PGSSLROOTCERT"] = shutil.copy(database.server.certificate, self.folder / "home")
        return database.bare_url.replace("@", f"{match['secret'] or ''}@")

    def _database(self, name):
        if name not in self._databases:
            made = Database.create(self.fixture("postgres_server"), f"t{uuid.uuid4().hex}", self.cleanup)
            if name in ("shop", "erp"):
                made.execute("create schema sales;" + shop_sql("timestamp", "sales.invoices"))
            made.execute("create schema raw")
            self._databases[name] = made
        return self._databases[name]

    def psql(self, _):
        return f"psql {self._database('shop').url}"

    def login(self, _):
        """What a connection table says of the shop."""
        shop = self._database("shop")
        return json.dumps(
            {
                "UserName": shop.user,
                "ServerName": f"{postgres.HOST}:{shop.server.port}",
                "DatabaseName": shop.name,
            }
        )

    def connection(self, match):
        name = match["name"]
        if f"connections add {name} " not in self.script:
            self._connect(name, name)
        return match[0]

    def _connect(self, name, database):
        if name not in self._connections:
            self.inlet("connections", "add", name, self._database(database).url)
        self._connections.add(name)

    @cached_property
    def _mariadb(self):
        database = self.fixture("mariadb")
        database.execute(shop_sql("datetime"))
        self.inlet.env["MYSQL_PWD"] = database.password
        return database

    def mysql(self, match):
        authority = shutil.copy(self._mariadb.server.certificate, self.folder / "home/mysql.pem")
        return self._mariadb.bare_url + (f"?ssl-ca={authority}&" if match[0].endswith("?") else "")

    @cached_property
    def _sqlserver(self):
        database = self.fixture("sqlserver")
        database.ensure_schema("sales")
        database.execute(people_sql("sales.invoices", "datetime2"))
        database.track("sales.invoices")
        return database

    def sqlserver(self, _):
        return self._sqlserver.bare_url

    def odbc(self, _):
        database = self._database("odbc")
        database.execute("create schema if not exists hr; drop table if exists sales, hr.employees")
        database.execute(people_sql("sales", "timestamp") + people_sql("hr.employees", "timestamp"))
        return odbc_url(database)

    def salesforce(self, _):
        server = self.fixture("salesforce")
        del self.inlet.env["INLET_CONNECTION_SF"]
        server.org.define(
            "Contact", NAME, Field("MailingCity"), Field("AccountId", "reference", parent=("Account",))
        )
        for report in re.findall(r"reports\.(\w{15})", self.script):
            server.org.reports[report] = report_of({"T!T": "ab"})
        add_accounts(server, 2)
        return url_of(server)

    def s3(self, match):
        if match["name"] not in self._buckets:
            has_queues = re.search(r"inlet queues|useNotifications", self.script)
            server = self.fixture("moto_server" if has_queues else "minio_server")
            bucket = server.create_bucket(f"b{uuid.uuid4().hex}")
            for folder in ("in", "orders") if match["name"] == "landing" else ():
                bucket.put(f"{folder}/1.json", '{"id": 1}\n')
            self.inlet.env |= bucket.variables
            self._buckets[match["name"]] = bucket.root
        return self._buckets[match["name"]]

    def minio(self, _):
        env, profiles = self.inlet.env, self.folder / "home/profiles"
        keys = "\n".join(f"{name.lower()}={env[name]}" for name in env if "ACCESS_KEY" in name)
        profiles.write_text(f"[minio]\n{keys}\n")
        env["AWS_SHARED_CREDENTIALS_FILE"] = profiles
        return env["AWS_ENDPOINT_URL"] + "&profile=minio"

    def smtp(self, _):
        return self.cleanup.enter_context(closing(MailServer())).url

    def web(self, match):
        server = self.cleanup.enter_context(closing(WebServer()))
        archive = shutil.make_archive(self.folder / "home/export", "zip", self.folder, "orders.csv")
        with open(archive, "rb") as file:
            server.files[match["path"]] = file.read()
        return server.url + match["path"]

    def secret(self, match):
        path = self.folder / "home" / match["name"]
        path.write_text(postgres.PASSWORD)
        return str(path)

    def password(self, match):
        passwords = {"PGPASSWORD": postgres, "MYSQL_PWD": mysql, "SQLCMDPASSWORD": instance}
        return f"{match['name']}={passwords[match['name']].PASSWORD}"

    def local(self, match):
        return f"{self.folder}{match[0]}"

    def copy_job(self, match):
        if not (self.folder / match[0]).exists() and f"init @shop {match[0]}" not in self.script:
            self._connect("job", "shop")
            self.inlet("copyjob", "init", "@job", match[0], "--watermark", "updated_at")
        return match[0]

    def pipeline(self, match):
        self._connect("shop", "shop")
        (self.folder / match[0]).write_text(json.dumps(spec(schema("public", **cursor("updated_at")))))
        return match[0]

    def lay_out_files(self):
        shutil.copytree(ROOT / "man/examples", self.folder, dirs_exist_ok=True)
        SqliteFile(self.folder / "shop.db").execute(shop_sql("datetime"))
        (self.folder / "orders.csv").write_text("id,total\n1,9.90\n2,12.50\n")
        (self.folder / "landing").mkdir()
        (self.folder / "landing/1.json").write_text('{"id": 1, "user": {"dob": "1990-05-17"}}\n')
        programs = self.folder / "home/bin"
        programs.mkdir(parents=True)
        (programs / "inlet").symlink_to(self.inlet.path)
        for name in ["bash", *PROGRAMS]:
            (programs / name).symlink_to(require_program(name))
        self.inlet.env |= {
            "PATH": programs,
            "PGPASSWORD": postgres.PASSWORD,
            "SHOP_PASSWORD": postgres.PASSWORD,
        }

    def rewrite(self, script):
        self.script = script
        parts = []
        while found := [
            (match, make) for pattern, make in STAND_INS if (match := re.search(pattern, script))
        ]:
            match, make = min(found, key=lambda pair: pair[0].start())
            parts += [_refuse_other_places(script[: match.start()]), make(self, match)]
            script = script[match.end() :]
        return "".join(parts) + _refuse_other_places(script)

    def stop_updates(self):
        for pipeline in self.inlet("pipelines", "list").json:
            self.inlet("pipelines", "stop", pipeline["pipeline_id"], "--timeout", "30s")


# Whatever names a host or a place outside the test's folder must be found here, or the page is not run.
STAND_INS = [
    (r"postgres://\w+(?P<secret>:\$\{env:\w+\})?@(db|dw)(\.example\.com)?/(?P<name>\w+)", World.postgres),
    (r"postgres://\w+(?P<secret>):\$\{file:/run/secrets/\w+\}@db/(?P<name>\w+)", World.postgres),
    (r"postgres://\{UserName\}(:\$\{file:[^@]*)?@\{ServerName\}/\{DatabaseName\}", World.keep),
    (r"SHOP_LOGIN", World.login),
    (r"\bpsql\b", World.psql),
    (
        r"""(@|"connection_name": "|connection_name: )(?P<name>shop|warehouse|ops|erp)(?![\w.])""",
        World.connection,
    ),
    (r"mysql://\w+@db(\.example\.com)?/\w+\??", World.mysql),
    (r"sqlserver://\w+@[\w.]+/\w+|sqlserver:Server=[^']*", World.sqlserver),
    (r"odbc:[^']*", World.odbc),
    (r"salesforce://[^']*", World.salesforce),
    (r"s3://(?P<name>lake|landing)\b", World.s3),
    (r"http://localhost:9000&profile=minio", World.minio),
    (r"smtp://[^']*", World.smtp),
    (r"https://example\.com(?P<path>/\w+\.zip)", World.web),
    (r"/run/secrets/(?P<name>[\w-]+)", World.secret),
    (r"(?P<name>PGPASSWORD|MYSQL_PWD|SQLCMDPASSWORD)=\.\.\.", World.password),
    (r"(?<= )/data/", World.local),
    (r"/dev/null", World.keep),
    (r"[A-Z]\w+\.CopyJob", World.copy_job),
    (r"shop\.json", World.pipeline),
]


def _refuse_other_places(text):
    found = re.search(r"""\S*(://|odbc:|sqlserver:|dbfs:|keyvault:|\.\./|(?<=[\s='":<>@])/\w)\S*""", text)
    assert not found, f"add {found[0]} to STAND_INS, or fence its block `sh parse-only`"
    return text


def run_examples(inlet, request, page: str, given: str = ""):
    """Runs `given` and then the page's examples in one shell, and returns the result."""
    with ExitStack() as cleanup:
        world = World(inlet, request, cleanup)
        world.lay_out_files()
        script = world.rewrite("\n".join([given, *(block.text for block in blocks(page, RUN))]))
        cleanup.callback(inlet.close)
        if "start-update" in script:
            cleanup.callback(world.stop_updates)
        result = inlet.shell(PREAMBLE + script)
        failures = inlet.folder / "home/failures"
        assert not failures.exists(), failures.read_text() + result.stderr
        # Which shard a task falls in depends on the test's folder.
        assert "has no tasks" not in result.stderr or "--shard" in script
        return result
