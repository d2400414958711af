"""T-SQL as tokens, and a cursor over them."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from servers.sqlserver.datatypes import MAX, Type, make_type
from servers.sqlserver.errors import SqlError

T = TypeVar("T")

_TOKEN = re.compile(
    r"""(?:\s+|--[^\n]*|/\*.*?\*/)+
    |(?P<text>[Nn]?'[^']*(?:''[^']*)*')
    |(?P<quoted>\[[^\]]*(?:\]\][^\]]*)*\]|"[^"]*(?:""[^"]*)*")
    |(?P<bytes>0[xX][0-9a-fA-F]*)
    |(?P<number>\d+\.?\d*(?:[eE][-+]?\d+)?)
    |(?P<variable>@[\w@$]+)
    |(?P<word>[\w#$][\w#$@]*)
    |(?P<mark><>|<=|>=|!=|.)""",
    re.VERBOSE | re.DOTALL,
)
STARTERS = frozenset(
    [
        "alter",
        "begin",
        "commit",
        "create",
        "declare",
        "delete",
        "drop",
        "exec",
        "execute",
        "grant",
        "if",
        "insert",
        "rollback",
        "select",
        "set",
        "truncate",
        "update",
    ]
)
_RESERVED = STARTERS | frozenset(
    [
        "add",
        "all",
        "and",
        "as",
        "asc",
        "between",
        "by",
        "case",
        "check",
        "collate",
        "column",
        "constraint",
        "cross",
        "default",
        "desc",
        "distinct",
        "else",
        "end",
        "except",
        "exists",
        "fetch",
        "for",
        "foreign",
        "from",
        "full",
        "group",
        "having",
        "identity",
        "in",
        "index",
        "inner",
        "into",
        "is",
        "join",
        "key",
        "left",
        "like",
        "not",
        "null",
        "on",
        "option",
        "or",
        "order",
        "outer",
        "primary",
        "references",
        "right",
        "table",
        "then",
        "top",
        "union",
        "unique",
        "user",
        "values",
        "view",
        "when",
        "where",
        "with",
    ]
)


class Token(NamedTuple):
    kind: str
    # Without any quotes.
    text: str
    # In lower case for a word or a mark, and empty for the others.
    key: str


END = Token("end", "", "")


def tokenize(text: str) -> list[Token]:
    tokens = []
    for found in _TOKEN.finditer(text):
        kind, word = found.lastgroup, found[0]
        if kind == "text":
            # A backslash at the end of a line continues the constant on the next.
            content = re.sub(r"\\\r?\n", "", word[word.index("'") + 1 : -1].replace("''", "'"))
            tokens.append(Token("text" if word[0] == "'" else "unicode", content, ""))
        elif kind == "quoted":
            tokens.append(Token(kind, word[1:-1].replace(2 * word[-1], word[-1]), ""))
        elif kind:
            tokens.append(Token(kind, word, word.lower() if kind in ("word", "mark") else ""))
    return tokens


class Cursor:
    def __init__(self, tokens: list[Token]):
        self.tokens = tokens
        self.at = 0

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.at + ahead] if self.at + ahead < len(self.tokens) else END

    def next(self) -> Token:
        if self.peek() is END:
            raise self.error()
        self.at += 1
        return self.tokens[self.at - 1]

    def error(self) -> SqlError:
        return SqlError(
            102,
            f"Incorrect syntax near '{(self.peek() if self.peek() is not END else self.tokens[-1]).text}'.",
            15,
        )

    def sees(self, *keys: str) -> bool:
        return all(self.peek(ahead).key == key for ahead, key in enumerate(keys))

    def take(self, *keys: str) -> bool:
        if self.peek().key != keys[0] or not self.sees(*keys):
            return False
        self.at += len(keys)
        return True

    def expect(self, *keys: str) -> None:
        if not self.take(*keys):
            raise self.error()

    def one_of(self, *keys: str) -> str:
        if self.peek().key not in keys:
            raise self.error()
        return self.next().key

    def sees_name(self) -> bool:
        return self.peek().kind == "quoted" or (
            self.peek().kind == "word" and self.peek().key not in _RESERVED
        )

    def name(self) -> str:
        if not self.sees_name():
            raise self.error()
        if len(self.peek().text) > 128:
            raise SqlError(
                103, f"The identifier that starts with '{self.peek().text[:128]}' is too long.", 15
            )
        return self.next().text

    def path(self) -> list[str]:
        parts = [self.name()]
        while self.sees(".") and not self.sees(".", "*"):
            self.next()
            parts.append(self.name())
        return parts

    def integer(self) -> int:
        sign = -1 if self.take("-") else 1
        if not self.peek().text.isdigit():
            raise self.error()
        return sign * int(self.next().text)

    def listed(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.take(","):
            items.append(item())
        return items

    def enclosed(self, item: Callable[[], T]) -> list[T]:
        self.expect("(")
        items = self.listed(item)
        self.expect(")")
        return items

    def type(self, default_length: int = 1) -> Type:
        base = self.name()
        if base.lower() == "double" and self.take("precision"):
            base = "float"
        sizes = self.enclosed(lambda: MAX if self.take("max") else self.integer()) if self.sees("(") else []
        return make_type(base, *sizes, default_length=default_length)

    def find(self, key: str, stops: frozenset[str]) -> int | None:
        """The place of the next such token outside parentheses, unless one of `stops` comes first."""
        depth = 0
        for at in range(self.at, len(self.tokens)):
            seen = self.tokens[at].key
            if depth == 0 and seen == key:
                return at
            if depth == 0 and (seen in stops or seen == ")"):
                break
            depth += (seen == "(") - (seen == ")")
        return None
