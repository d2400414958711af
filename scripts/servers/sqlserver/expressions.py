"""Expressions and conditions, translated for SQLite as they are read, with their types."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal

from servers.sqlserver.conversions import EXACT, convert, require_implicit
from servers.sqlserver.datatypes import INT, MAX, NULL, Type, Value, common_type, locale_of, make_type
from servers.sqlserver.errors import SqlError, unknown
from servers.sqlserver.functions import AGGREGATES, session_function, value_function
from servers.sqlserver.replies import Heading
from servers.sqlserver.session import Session
from servers.sqlserver.tokens import Cursor

_COMPARISONS = ("=", "<>", "!=", "<", "<=", ">", ">=")
_AFTER_A_VALUE = (*_COMPARISONS, "+", "-", "*", "/", "%", "is", "in", "between", "like", "not", "collate")
# How firmly an expression holds to its collation.
_COERCIBLE, _IMPLICIT, _EXPLICIT = range(3)


@dataclass(frozen=True)
class Expression:
    sql: str
    type: Type
    # Set for a column that is named as it is.
    heading: Heading | None = None
    firmness: int = _COERCIBLE
    is_constant: bool = False
    value: Value = None

    @property
    def ordered(self) -> str:
        if not self.type.is_comparable:
            raise SqlError(306, f"The {self.type.name} data type cannot be compared or sorted.")
        return f"{self.sql} COLLATE {self.type.order}"


@dataclass
class Source:
    """One table of a FROM clause. `path` is the longest name by which it may be called."""

    path: list[str]
    alias: str
    columns: list[Expression]


@dataclass
class Scope:
    outer: "Scope | None" = None
    sources: list[Source] = field(default_factory=list)

    def named(self, path: list[str]) -> list[Source]:
        wanted = [part.lower() for part in path]
        return [
            s for s in self.sources if not path or [part.lower() for part in s.path[-len(path) :]] == wanted
        ]

    def column(self, path: list[str]) -> Expression:
        name = path[-1].lower()
        found = [
            c
            for s in self.named(path[:-1])
            for c in s.columns
            if c.heading and c.heading.name.lower() == name
        ]
        if len(found) > 1:
            raise SqlError(209, f"Ambiguous column name '{path[-1]}'.")
        if found or self.outer:
            return found[0] if found else (self.outer or self).column(path)
        raise SqlError(207, f"Invalid column name '{path[-1]}'.")


def column_expression(sql: str, heading: Heading) -> Expression:
    return Expression(sql, heading.type, heading, _IMPLICIT)


def literal(value: Value) -> str:
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else f"({value!r})"


class Expressions:
    def __init__(self, session: Session, cursor: Cursor):
        self.session = session
        self.cursor = cursor
        self.scope = Scope()

    def subquery(self) -> tuple[str, list[Heading]]:
        raise NotImplementedError

    def constant(self, value: Value, kind: Type) -> Expression:
        # SQLite does not read every float back exactly.
        sql = self.session.call(lambda: value) if isinstance(value, float) else literal(value)
        return Expression(sql, kind, is_constant=True, value=value)

    def evaluate(self, expression: Expression) -> Value:
        return (
            expression.value
            if expression.is_constant
            else self.session.query(f"SELECT {expression.sql}")[0][0]
        )

    def apply(self, function: Callable[..., Value], kind: Type, *arguments: Expression) -> Expression:
        """NULL if any argument is."""

        def strict(*values: Value) -> Value:
            return None if None in values else function(*values)

        if all(argument.is_constant for argument in arguments):
            return self.constant(strict(*(argument.value for argument in arguments)), kind)
        firmness = max(argument.firmness for argument in arguments)
        return Expression(self.session.call(strict, *(a.sql for a in arguments)), kind, firmness=firmness)

    def cast(self, value: Expression, kind: Type, style: int = 0) -> Expression:
        source = value.type
        if source == kind or (
            source.family == kind.family == "integer" and kind.max_length > source.max_length
        ):
            return replace(value, type=kind, heading=None)
        return self.apply(lambda stored: convert(stored, source, kind, style), kind, value)

    def unify(self, values: list[Expression]) -> list[Expression]:
        kind = common_type([value.type for value in values])
        if kind.family == "text":
            firmness = max(value.firmness for value in values)
            collations = {
                v.type.collation for v in values if v.firmness == firmness and v.type.family == "text"
            }
            if len(collations) > 1:
                raise SqlError(468, "Cannot resolve the collation conflict.")
            kind = replace(kind, collation=collations.pop() if collations else kind.collation)
        for value in values:
            require_implicit(value.type, kind)
        keeps = kind.family in ("text", "binary")
        return [
            replace(v, type=kind) if keeps and v.type.family == kind.family else self.cast(v, kind)
            for v in values
        ]

    def condition(self) -> str:
        sql = self._negation()
        while self.cursor.peek().key in ("and", "or"):
            sql += f" {self.cursor.next().key} {self._negation()}"
        return f"({sql})"

    def _negation(self) -> str:
        cursor = self.cursor
        if cursor.take("not"):
            return f"(NOT {self._negation()})"
        if cursor.take("exists", "("):
            sql = f"EXISTS ({self.subquery()[0]})"
        elif cursor.take("("):
            closer = cursor.find(")", frozenset()) or 0
            if cursor.peek(closer + 1 - cursor.at).key in _AFTER_A_VALUE:
                cursor.at -= 1
                return self._predicate()
            sql = self.condition()
        else:
            return self._predicate()
        cursor.expect(")")
        return sql

    def _compare(self, left: Expression, mark: str, right: Expression) -> str:
        if not (left.type.is_comparable and right.type.is_comparable):
            raise SqlError(402, f"The data types {left.type.name} and {right.type.name} are incompatible.")
        left, right = self.unify([left, right])
        return f"({left.ordered} {mark} {right.sql})"

    def _predicate(self) -> str:
        cursor = self.cursor
        left = self.value()
        if cursor.take("is"):
            negation = "NOT " if cursor.take("not") else ""
            cursor.expect("null")
            return f"({left.sql} IS {negation}NULL)"
        if cursor.peek().key in _COMPARISONS:
            return self._compare(left, cursor.next().key, self.value())
        negation = "NOT " if cursor.take("not") else ""
        if cursor.take("between"):
            lower = self._compare(left, ">=", self.value())
            cursor.expect("and")
            return f"({negation}({lower} AND {self._compare(left, '<=', self.value())}))"
        if cursor.take("in"):
            matches = cursor.enclosed(lambda: self._compare(left, "=", self.value()))
            return f"({negation}({' OR '.join(matches)}))"
        if cursor.take("like"):
            return f"({left.sql} {negation}LIKE {self.value().sql})"
        raise SqlError(4145, "An expression of non-boolean type specified where a condition is expected.", 15)

    def value(self) -> Expression:
        left = self._product()
        while self.cursor.peek().key in ("+", "-"):
            left = self._arithmetic(left, self.cursor.next().key, self._product())
        return left

    def _product(self) -> Expression:
        left = self._collated()
        while self.cursor.peek().key in ("*", "/", "%"):
            left = self._arithmetic(left, self.cursor.next().key, self._collated())
        return left

    def _arithmetic(self, left: Expression, mark: str, right: Expression) -> Expression:
        left, right = self.unify([left, right])
        kind = left.type
        if kind.family == "text" and mark == "+":
            return self.apply(operator.add, replace(kind, length=MAX), left, right)
        if kind.family in ("integer", "float") and kind.name != "bit":
            return Expression(f"({left.sql} {mark} {right.sql})", kind)
        if kind.family != "decimal" or mark == "%":
            raise SqlError(8117, f"Operand data type {kind.name} is invalid for operator {mark}.")
        operation = {"+": EXACT.add, "-": EXACT.subtract, "*": EXACT.multiply, "/": EXACT.divide}[mark]
        return self.apply(
            lambda a, b: f"{operation(Decimal(a), Decimal(b)):.{kind.scale}f}", kind, left, right
        )

    def _collated(self) -> Expression:
        value = self._primary()
        if not self.cursor.take("collate"):
            return value
        if value.type.family != "text":
            raise SqlError(447, f"Expression type {value.type.name} is invalid for COLLATE clause.")
        collation = self.cursor.name()
        locale_of(collation)
        return replace(self.cast(value, replace(value.type, collation=collation)), firmness=_EXPLICIT)

    def _number(self, text: str) -> Expression:
        if "e" in text.lower():
            if math.isinf(float(text)) or 0 < abs(float(text)) < 2.2250738585072014e-308:
                raise SqlError(
                    168,
                    f"The floating point value '{text}' is out of the range of computer representation.",
                    15,
                )
            return self.constant(float(text), make_type("float"))
        whole, point, fraction = text.lstrip("-").partition(".")
        if not point and int(whole) < 2**31:
            return self.constant(int(text), INT)
        return self.constant(
            text, make_type("numeric", max(len(whole.lstrip("0")) + len(fraction), 1), len(fraction))
        )

    def _primary(self) -> Expression:
        cursor = self.cursor
        token = cursor.peek()
        if cursor.sees_name() and token.key != "$partition" and cursor.peek(1).key not in ("(", "."):
            return self.scope.column([cursor.name()])
        if token.kind in ("word", "quoted") and token.key not in ("null", "case"):
            path = cursor.path()
            return self._function(path) if cursor.sees("(") else self.scope.column(path)
        cursor.next()
        match token.key or token.kind:
            case "number":
                return self._number(token.text)
            case "-" if cursor.peek().kind == "number":
                return self._number("-" + cursor.next().text)
            case "-":
                return self._arithmetic(self.constant(0, INT), "-", self._primary())
            case "text" | "unicode":
                length = max(len(token.text.encode("utf-16-le")) // 2, 1)
                kind = make_type("nvarchar", MAX if length > 4000 else length)
                text = self.constant(token.text, kind)
                return text if token.kind == "unicode" else self.cast(text, replace(kind, name="varchar"))
            case "bytes":
                data = bytes.fromhex(token.text[2:])
                return self.constant(
                    data, make_type("varbinary", MAX if len(data) > 8000 else max(len(data), 1))
                )
            case "null":
                return self.constant(None, NULL)
            case "variable":
                return self._variable(token.text.lower())
            case "case":
                return self._case()
            case "(":
                value = self._scalar_subquery() if cursor.sees("select") else self.value()
                cursor.expect(")")
                return value
        cursor.at -= 1
        raise cursor.error()

    def _scalar_subquery(self) -> Expression:
        sql, headings = self.subquery()
        if len(headings) != 1:
            raise SqlError(116, "Only one expression can be specified in the select list.")
        return Expression(f"({sql})", headings[0].type)

    def _variable(self, name: str) -> Expression:
        if name.startswith("@@") and (found := session_function(self.session, name, [])):
            return self.constant(found[1], found[0])
        if name not in self.session.variables:
            raise SqlError(137, f'Must declare the scalar variable "{name}".', 15)
        kind, value = self.session.variables[name]
        return self.constant(value, kind)

    def _case(self) -> Expression:
        cursor = self.cursor
        subject = None if cursor.sees("when") else self.value()
        conditions, values = [], []
        while cursor.take("when"):
            conditions.append(self._compare(subject, "=", self.value()) if subject else self.condition())
            cursor.expect("then")
            values.append(self.value())
        *values, otherwise = self.unify(
            [*values, self.value() if cursor.take("else") else self.constant(None, NULL)]
        )
        cursor.expect("end")
        cases = " ".join(
            f"WHEN {when} THEN {then.sql}" for when, then in zip(conditions, values, strict=True)
        )
        return Expression(f"(CASE {cases} ELSE {otherwise.sql} END)", otherwise.type)

    def _conversion(self, name: str) -> Expression:
        cursor = self.cursor
        cursor.expect("(")
        if name == "cast":
            value = self.value()
            cursor.expect("as")
            kind, style = cursor.type(30), 0
        else:
            kind = cursor.type(30)
            cursor.expect(",")
            value = self.value()
            style = cursor.integer() if cursor.take(",") else 0
        cursor.expect(")")
        if kind.family == value.type.family == "text":
            kind = replace(kind, collation=value.type.collation)
        return self.cast(value, kind, style)

    def sorting(self, item: Callable[[], str]) -> str:
        def directed() -> str:
            sql = item()
            return f"{sql} {self.cursor.next().key}" if self.cursor.peek().key in ("asc", "desc") else sql

        return ", ".join(self.cursor.listed(directed))

    def _over(self, call: Expression) -> Expression:
        cursor = self.cursor
        cursor.expect("over", "(")
        parts = cursor.listed(self._varying) if cursor.take("partition", "by") else ["NULL"]
        order = f" ORDER BY {self.sorting(self._varying)}" if cursor.take("order", "by") else ""
        frame = " ROWS UNBOUNDED PRECEDING" if cursor.take("rows", "unbounded", "preceding") else ""
        cursor.expect(")")
        return Expression(f"{call.sql} OVER (PARTITION BY {', '.join(parts)}{order}{frame})", call.type)

    def _varying(self) -> str:
        value = self.value()
        if value.is_constant:
            raise SqlError(
                5309, "Windowed functions do not support constants as ORDER BY clause expressions."
            )
        return value.ordered

    def _function(self, path: list[str]) -> Expression:
        cursor = self.cursor
        name = ".".join(path).lower()
        if name in ("cast", "convert"):
            return self._conversion(name)
        if name in ("row_number", "dense_rank"):
            cursor.expect("(", ")")
            return self._over(Expression(f"{name}()", make_type("bigint")))
        if name in ("count", "count_big") and cursor.take("(", "*", ")"):
            return Expression("count(*)", AGGREGATES[name] or INT)
        arguments = [] if cursor.take("(", ")") else cursor.enclosed(self.value)
        if name == "lead":
            return self._over(Expression(f"lead({arguments[0].sql})", arguments[0].type))
        if name in AGGREGATES:
            if arguments[0].type.name == "bit" and name != "count":
                raise SqlError(8117, f"Operand data type bit is invalid for {name} operator.")
            total = Expression(
                f"{name.removesuffix('_big')}({arguments[0].ordered})", AGGREGATES[name] or arguments[0].type
            )
            return self._over(total) if cursor.sees("over") else total
        if name in ("coalesce", "isnull"):
            arguments = self.unify(arguments)
            return Expression(f"coalesce({', '.join(a.sql for a in arguments)})", arguments[0].type)
        if found := value_function(self.session, name, [argument.type for argument in arguments]):
            return self.apply(found[1], found[0], *arguments)
        if all(a.is_constant for a in arguments) and (
            own := session_function(self.session, name, [a.value for a in arguments])
        ):
            return self.constant(own[1], own[0])
        raise unknown(f"the function {name} with these arguments")
