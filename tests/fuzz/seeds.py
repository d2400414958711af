"""For each target, inputs that it takes, and words that help a mutation along."""

import json
from urllib.parse import quote

from fuzz import files, messages, tables
from fuzz.messages import parts
from support.copyjob import activity, copy_job, mapping
from support.environment import ROOT

EVOLVING = "schemaEvolutionMode=addNewColumnsWithTypeWidening&rescuedDataColumn=rest"


def _typed(sound: dict[str, bytes], first: str, second: str) -> list[bytes]:
    return [
        *sound.values(),
        parts(sound[first], sound[second]),
        f"?{EVOLVING}&schemaHints=id decimal(9,1), word int\n".encode() + parts(sound[first], sound[second]),
        b"?schema=points array<struct<x: string>>, pairs map<int, int>&mode=PERMISSIVE\n" + sound["nested"],
    ]


def csv_seeds():
    rows = files.CSV
    return [
        rows,
        f"?split=9\n{rows}",
        rows.encode("utf-16"),
        "Stadt;Preis;Tag\nKöln;1.234,5;31.12.2025\nBonn;2,0;01.01.2026\n".encode("cp1252"),
        "Report\n\nname\ttotal\tday\n\tkg\t\na\t1,234\t1 Mar 2026\nb\t(2)\t2026/03/01\nTotal\t1,232\t\n",
        "sep=|\nid | name \n1  | a    \n22 | bb   \n",
        '?sep=::&lineSep=%1e&escape=\\&comment=#&header=false&split=5\n#c\x1e1::\'a\x1e2::"b\\""\x1e',
        '?unescapedQuoteHandling=STOP_AT_CLOSING_QUOTE&multiLine=false\na,b\n"x"y",-\n',
        "?nullValue=-&skipFooter=1&ignoreLeadingWhiteSpace=true\na, b\n1, -\n.\n",
        "?dateFormat=dd/MM/yy&timeZone=Europe/Paris&locale=de-DE\nd;n\n01/03/26;1,5\n",
        f"?{EVOLVING}&schemaHints=id date&folder=a=1/b=x&partitionDiscovery=true\n{rows}\n%%\nID,more\n1,2\n",
        f"?schema=id int, price decimal(3,1), bad string&columnNameOfCorruptRecord=bad&metadata=true\n{rows}",
        "?encoding=Shift_JIS\na,b\n1,2\n",
        "?format=text&lineSep=||\na||b\nc",
    ]


def json_seeds():
    record = files.RECORD
    liberties = ["SingleQuotes", "Comments", "UnquotedFieldNames", "NumericLeadingZeros", "NonNumericNumbers"]
    lenient = "&".join(f"allow{name}=true" for name in liberties)
    return [
        f"{record}\n{record}\n",
        f'?split=20\n{record}\n{{"id":2.5,"a":7,"n":[]}}\n{{"id":\n',
        f"[{record},\n{record}]",
        json.dumps(json.loads(record), indent=1).encode("utf-16"),
        f"?{lenient}\n{{a: 'x', /* c */ b: 007, c: NaN}} // d\n",
        '?prefersDecimal=true&inferTimestamp=true&lineSep=;\n{"a":1.50,"t":"2026-03-01"};{"a":1e30}',
        '{"a":1,"A":"\\ud83d\\ude00"}',
        f"?{EVOLVING}&schemaHints=a.b array<double>, m map<string, int>\n{record}\n%%\n"
        + '{"m":{"k":1,"l":"x"}}',
        f"?schema=id boolean, a struct<b: array<binary>>, at date&mode=PERMISSIVE\n{record}",
    ]


def avro_seeds():
    sound = files.avro_files()
    reader = files.avro_record(id="double", word=["bytes", "null"])
    reader["fields"].append({"name": "more", "type": {"type": "array", "items": "int"}, "default": [1]})
    return [
        *_typed(sound, "plain", "named"),
        b"?recursiveFieldMaxDepth=2\n" + files.AVRO_CHAIN,
        b"?datetimeRebaseMode=LEGACY\n" + sound["logical"],
        f"?avroSchema={quote(json.dumps(reader), safe=' :,[]{}' + chr(34))}\n".encode() + sound["plain"],
    ]


def parquet_seeds():
    sound = files.parquet_files()
    legacy = b"?datetimeRebaseMode=LEGACY&int96RebaseMode=LEGACY\n"
    return [*_typed(sound, "numbers", "texts"), legacy + sound["times"]]


def compression_seeds():
    text = files.CSV.encode() * 2
    named = {"deflate", "lz4", "snappy"}
    seeds = [
        b"snappy\n3:0\n" + text,
        b"snappy\n50:40\n" + b"".join(n.to_bytes(8, "little") for n in range(40)),
    ]
    seeds += [
        b"block\n%d:%d\n" % (codec, len(text)) + block for codec, block in enumerate(files.blocks(text))
    ]
    for extension, packed in files.packed_files(text).items():
        codec = extension.split(".")[-1]
        seeds.append(b"file\n" + (f"?compression={codec}\n".encode() if codec in named else b"") + packed)
    return seeds


def delta_seeds():
    def table(contents):
        return b"table\n" + parts(*(path.encode() + b"\n" + data for path, data in contents.items()))

    sound = tables.tables()
    bitmaps = [tables.array_bitmap(1, 5, 9), tables.run_bitmap(3, 70), tables.bits_bitmap(32768)]
    return [
        *map(table, sound.values()),
        table(sound["mapped"] | {"checkpoint": b""}),
        *(b"vector\n" + tables.vector(bitmap) for bitmap in bitmaps),
        b"vector\n" + bytes.fromhex("6439d3d0 00000001 00000014") + tables.array_bitmap(0, 9),
    ]


SCRIPTS = [
    """DECLARE @j nvarchar(max) = N'[{"SourceObjectSettings":{"table":"a"},"TaskId":1}]';
INSERT INTO [dbo].[Main] ([SourceObjectSettings], TaskId) SELECT * FROM OPENJSON(@j)
WITH ([SourceObjectSettings] nvarchar(max) AS JSON, TaskId int '$.TaskId') j
WHERE NOT EXISTS (SELECT 1 FROM Main m WHERE m.TaskId = j.TaskId)
GO
UPDATE Main SET SourceObjectSettings = JSON_MODIFY(SourceObjectSettings, 'append $.a[0]', CAST(1 AS bit))
WHERE JSON_VALUE(SourceObjectSettings, '$.table') LIKE '[a-c]%' OR TaskId + 1 IN (2, 3)""",
    """/* a */ IF OBJECT_ID('t') IS NULL
BEGIN CREATE TABLE t (Id int, SourceObjectSettings text, PRIMARY KEY (Id)) END
BEGIN TRY
INSERT t VALUES (1, REPLACE(CONCAT('{', CHAR(125)), 'a', 'b')), (2, X'7b7d')
END TRY BEGIN CATCH ROLLBACK END CATCH
DELETE FROM t WHERE Id <> 1;""",
    'COPY public.t ("Name", "ConnectionSettings") FROM stdin;\na\\tb\t{}\n\\.\nSELECT $x$a$x$, E\'\\n\';',
    "INSERT INTO `t` (`Name`, `ConnectionSettings`) VALUES (_utf8mb4'a\\'b', '{}');",
    '[{"Id":1,"SourceObjectSettings":{"table":"a"},"CopyEnabled":true}]',
    'Id,SourceObjectSettings,TriggerName\n1,"{""table"":""a""}",NULL\n',
]


def sql_seeds():
    conditions = [
        "i > 1 AND NOT (s LIKE 'a\\\\_%' OR `l` IS NULL) OR b",
        "n BETWEEN -1.5 AND 1e3 AND w IN (1, 2.5, NULL) AND g <=> f AND y != l AND x IS NOT NULL",
        "d >= DATE '2026-03-01' AND t < TIMESTAMP '2026-03-01 10:00:00Z' AND z = '2026-03-01'",
    ]
    types = [
        "decimal(9,2) unsigned",
        "enum('a''b') COLLATE x",
        "numeric(5,2)[]",
        "nvarchar(20)",
        "bit(9)",
        "time(3)",
    ]
    return [
        *(f"import\n{script}" for script in SCRIPTS),
        "split\npn\nselect $a$;$a$, E'\\';' /* /* ; */ */ -- ;",
        "split\nms\nselect `;`, '\\';' # ;\n; /*! do 1 */",
        'split\nb\nselect [;]; select ";"',
        *(f"condition\n{condition}" for condition in conditions),
        "soql\nSELECT Id, a.Owner.Name FROM Account a WHERE Name = 'a\\'b' AND (x > 1) ORDER BY Id LIMIT 5",
        'name\n[a]]b]."c""d".e',
        *(f"type\n{name}" for name in types),
    ]


def text_seeds():
    values = {
        "decimal(38,5)": "-12.5e3",
        "bigint": "+12.0",
        "double": "1.7976931348623157e308",
        "float": "0.1",
        "date": "2024-02-29",
        "timestamp": "2026-03-01T10:00:00.1234567+05:30",
    }
    times = [
        "1h30m",
        "interval 2 days",
        "0.12:00:00",
        "Sun, 01 Mar 2026 10:00:00 GMT",
        "GMT-8",
        "Europe/Paris",
    ]
    times += ["2026-03-01 10:00:00.1234567 +01:00", "a/{yyyy/MM/dd}/{hour}"]
    locations = [
        "postgres://{UserName}:${env:P}@{ServerName}:5432/?password=a%40b",
        "mysql://u:p@[::1]:3306/d?ssl-mode=required&connect-timeout=5",
        "sqlserver://u:p@h:1433/d",
        "sqlserver:Server=tcp:h,1433;User Id=u;Password='a;''b';Encrypt=true",
        "odbc:DRIVER={a}}b};PWD={c;d};Server=h",
        "https://u:p@h/a?sig=b&c=d#e",
        "s3://b/k?region=r",
        "abfss://c@account.dfs.core.windows.net/k",
    ]
    record = {"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": "b"}, "object": {"key": "a+b%2F"}}}
    events = [
        {"Type": "Notification", "Message": json.dumps({"Records": [record]})},
        [
            {
                "eventType": "Microsoft.Storage.BlobCreated",
                "subject": "/blobServices/default/containers/c/blobs/k",
            }
        ],
    ]
    mapped = activity("t", watermark="id")
    mapped["properties"]["translator"]["mappings"] = [mapping("a", "decimal", precision=9, scale=2)]
    task = {"source": {"location": "a.csv", "options": {"sep": ";"}}, "destination": {"location": "t"}}
    spec = (ROOT / "man/examples/shop.pipeline.yml").read_text()
    return [
        "glob\na/b/é.csv\n**/{a,b{c,}}/[!x-z]?*\\.csv",
        "cron\nEurope/Paris\n0 0/15 2-4,7 ? JAN-MAR MON#2 2026-2030",
        "cron\nEastern Standard Time\n*/5 0 0 L-2W * ?",
        "columns\n`a``b` decimal(9,2) NOT NULL COMMENT 'c', m map<string, array<struct<x: int>>>",
        "hints\na.element.b date, c varchar(9)",
        *(f"value\n{kind}\n{value}" for kind, value in values.items()),
        *(f"time\n{text}" for text in times),
        "pattern\n1 Mar 2026 at 10:00:00.123 PM +01:00\nd MMM yyyy 'at' hh:mm[:ss[.SSS]] a XXX",
        *(f"location\n{location}" for location in locations),
        "profiles\n[default]\nregion = r # c\ns3 =\n  endpoint_url = e\n[profile a]\n[services s]\n",
        *(f"event\n{json.dumps(event)}" for event in events),
        'json\n{"a": [1, -2.5e3, "\\u00e9",], // c\n "b": null}',
        "yaml\na: &x {b: [1, 0x1f, 1e3, ~, 'y']}\nc:\n  <<: *x\n  d: |\n    e\n",
        'options\n{"cloudFiles.format": "csv", "header": true}',
        "pipeline\nvariables: {n: {value: shop}}\n" + spec.replace("name: shop", "name: ${var.n}", 1),
        f"job\n{json.dumps(copy_job([mapped]))}",
        f"job\n{json.dumps(task)}",
    ]


SEEDS = {
    "csv": csv_seeds,
    "json": json_seeds,
    "parquet": parquet_seeds,
    "orc": lambda: _typed(files.orc_files(), "numbers", "texts"),
    "avro": avro_seeds,
    "compression": compression_seeds,
    "delta": delta_seeds,
    "wire": messages.wire,
    "logs": messages.logs,
    "sql": sql_seeds,
    "text": text_seeds,
}

_NUMBERS = (
    "0 -1 38 39 2147483647 4294967296 9223372036854775807 -9223372036854775808 1e400 9999-12-31 0001-01-01"
)
_JSON = 'null true [] {} "" \\u0000 \\ud800'
_TYPES = "boolean tinyint float decimal(38,38) binary date timestamp timestamp_ntz array<int> struct<a:int>"
WORDS = {
    "csv": f"{_NUMBERS} {_TYPES} NaN Total &skipRows=1 &quote= &inferSchema=false &mode=DROPMALFORMED",
    "json": f"{_NUMBERS} {_JSON} {_TYPES} &multiLine=true &primitivesAsString=true &inferSchema=false",
    "avro": f'{_JSON} "null" "record" "array" "map" "fixed" "row" "big-decimal" "timestamp-nanos" "aliases"',
    "delta": f'{_NUMBERS} {_JSON} {_TYPES} "remove" "cdc" udt void map .0000000001.0000000001',
    "logs": f"{_TYPES} unsigned zerofill serial national default rename database inet4 last",
    "sql": f"{_NUMBERS} ELSE SET UNION TRUNCATE PROCEDURE CONVERT ISNULL JSON_QUERY strict ILIKE || ::",
    "text": f"{_NUMBERS} {_JSON} {_TYPES} LW 6L ${{ ** &a *a !!str ---",
}
