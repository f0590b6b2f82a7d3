"""Tokens and arithmetic: the part of the grammar inside calls and on the left of the tilde."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from regdiag.errors import InputError, suggest
from regdiag.formula import tree
from regdiag.formula.tree import Node

MAX_LENGTH = 50_000
MAX_DEPTH = 60
MAX_READS = 200
TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))|(?P<name>{tree.NAME})"""
    r"""|(?P<quoted>`(?:[^`\\]|\\.)+`)|(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"""|(?P<symbol>\*\*|[=!<>]=|[-+*/:^~(),.=<>&|])|(?P<other>\w+|\S))"""
)
TYPOGRAPHY = str.maketrans("−–∼˜“”‘’", "--~~\"\"''")
CURES = {
    "offset": "Move an offset to the left side: I(y - x) ~ ...",
    "cr": "For a natural cubic spline write ns(x, df).",
    "lead": "A model cannot use later values; lag the other side instead.",
}
BACKTICKS = "Put backticks round a name with spaces or symbols, like `GDP growth (%)`."


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    at: int


def tokenize(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    # Formulas pasted from documents carry typographic signs. Quoted names and labels keep theirs.
    pieces = re.split(r"""(`[^`]*`|"[^"]*"|'[^']*')""", text.rstrip())
    plain = "".join(piece if at % 2 else piece.translate(TYPOGRAPHY) for at, piece in enumerate(pieces))
    tokens = []
    for match in TOKEN.finditer(plain):
        kind = str(match.lastgroup)
        word = match[kind]
        if kind in ("quoted", "text"):
            word = re.sub(r"\\([\\`'\"])", r"\1", word[1:-1])
        tokens.append(Token(kind, "**" if (kind, word) == ("symbol", "^") else word, match.start(kind)))
    return [*tokens, Token("end", "", len(plain))]


def names_in(text: str) -> list[str]:
    return [token.text for token in tokenize(text) if token.kind in ("name", "quoted")]


class ExpressionParser:
    def __init__(self, text: str, resolve: Callable[[str], str], parameters: Collection[str] = ()) -> None:
        self.text = text
        self.tokens = tokenize(text)
        self.position = 0
        self.depth = 0
        self.resolve = resolve
        self.parameters = parameters

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    def peek(self, symbol: str, ahead: int = 0) -> bool:
        token = self.tokens[min(self.position + ahead, len(self.tokens) - 1)]
        return token.kind == "symbol" and token.text == symbol

    def take(self) -> Token:
        token = self.token
        self.position += token.kind != "end"
        return token

    def accept(self, symbol: str) -> bool:
        return self.peek(symbol) and bool(self.take())

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected(f"'{symbol}'")

    def error(self, message: str, token: Token | None = None) -> InputError:
        at = (token or self.token).at
        start = max(0, at - 50)
        excerpt = re.sub(r"\s", " ", self.text[start : at + 40])
        return InputError(f"{message}\n    {excerpt}\n    {' ' * (at - start)}^")

    def unexpected(self, wanted: str) -> InputError:
        if self.token.kind == "end":
            return self.error(f"The formula ends where {wanted} should follow.")
        cure = f" {BACKTICKS}" if self.token.kind != "symbol" else ""
        return self.error(f"The formula has '{self.token.text[:40]}' where {wanted} should be.{cure}")

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"The formula is nested more than {MAX_DEPTH} deep, which is the limit.")

    def finish(self) -> None:
        if self.token.kind != "end":
            raise self.unexpected("an operator such as +")

    def expression(self, floor: int = 1) -> Node:
        depth = self.depth
        self.descend()
        if self.accept("-"):
            left = tree.operator_node("-", self.expression(tree.NEGATION))
        else:
            self.accept("+")
            left = self.primary()
        if self.accept("**"):
            left = tree.operator_node("**", left, self.expression(tree.NEGATION))
        while self.token.kind == "symbol" and (level := tree.PRECEDENCE.get(self.token.text, 0)) >= floor:
            self.descend()  # each link of a chain deepens the tree
            left = tree.operator_node(self.take().text, left, self.expression(level + 1))
        self.depth = depth
        return left

    def primary(self) -> Node:
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self.token.kind not in ("number", "text", "name", "quoted"):
            raise self.unexpected("a column or a number")
        token = self.take()
        if token.kind == "number":
            return Node("number", float(token.text), token.text)
        if token.kind == "text":
            return Node("text", token.text, tree.literal(token.text))
        if token.kind == "name" and self.peek("("):
            return self.call(token)
        if token.kind == "name" and token.text in tree.CONSTANTS:
            return Node("number", tree.CONSTANTS[token.text], token.text)
        if token.text in self.parameters:
            return Node("parameter", token.text, tree.quoted(token.text))
        return self.column(token)

    def column(self, token: Token) -> Node:
        try:
            return tree.column_node(self.resolve(token.text))
        except InputError as error:
            spaced = f" {BACKTICKS}" if self.token.kind in ("name", "other", "number") else ""
            raise self.error(f"{error}{spaced}", token) from None

    def call(self, token: Token) -> Node:
        function = tree.ALIASES.get(token.text, token.text)
        self.expect("(")
        if function == "Q" and self.token.kind == "text":
            node = self.column(self.take())
            self.expect(")")
            return node
        if function not in tree.FUNCTIONS:
            cure = CURES.get(function) or suggest(function, tree.FUNCTIONS, listed=30)
            raise self.error(f"'{token.text}' is not a function that a formula may use. {cure}", token)
        signature = tree.FUNCTIONS[function]
        slots = [*signature.operands, *signature.options]
        given: dict[str, Node] = {}
        texts = []
        while not self.accept(")"):
            if given:
                self.expect(")" if self.token.kind == "end" else ",")
            keyword = self.keyword()
            slot = tree.OPTION_ALIASES.get(keyword, keyword) or next((s for s in slots if s not in given), "")
            if slot not in slots or slot in given:
                usage = f"{token.text}({', '.join(slots)})"
                raise self.error(f"This argument does not fit. The form is {usage}.")
            given[slot] = self.expression() if slot in signature.operands else self.literal()
            texts.append(f"{keyword}={given[slot].source}" if keyword else given[slot].source)
        options = {name: given[name].value if name in given else value for name, value in signature.options.items()}
        absent = [s for s in slots if s not in given and options.get(s, tree.REQUIRED) is tree.REQUIRED]
        if absent:
            raise self.error(f"{token.text}() needs its argument '{absent[0]}'.", token)
        operands = tuple(given[slot] for slot in signature.operands)
        node = Node("call", function, f"{token.text}({', '.join(texts)})", operands, self.checked(options, token))
        if len(node.reads) > MAX_READS:
            raise self.error(f"This reads more than {MAX_READS} lagged columns, which is the limit.", token)
        return node

    def keyword(self) -> str:
        if self.token.kind == "name" and self.peek("=", 1):
            name = self.take().text
            self.take()
            return name
        return ""

    def literal(self) -> Node:
        """A number, a string, a bare period such as 2008Q4, or a statsmodels reference level."""
        if self.token.text in ("Treatment", "contr.treatment") and self.peek("(", 1):
            self.descend()
            spelling = self.take().text
            self.take()
            keyword = self.keyword()
            level = self.literal()
            self.expect(")")
            return Node("text", level.value, f"{spelling}({keyword}{'=' * bool(keyword)}{level.source})")
        sign = "-" if self.accept("-") else ""
        token = self.take()
        if token.kind == "number":
            return Node("number", float(sign + token.text), sign + token.text)
        if token.kind == "name" and token.text in (*tree.CONSTANTS, "T", "F"):
            return Node("number", float(token.text[0] == "T"), token.text)
        if token.kind == "text" or (token.kind == "other" and token.text[0].isdigit()):
            return Node("text", token.text, tree.literal(token.text))
        raise self.error("This argument must be a number, or text in quotes.", token)

    def checked(self, options: dict[str, Any], token: Token) -> dict[str, Any]:
        for name, value in options.items():
            if name in tree.OPTION_RANGES and value is not None:
                low, high = tree.OPTION_RANGES[name]
                if isinstance(value, str) or not low <= value <= high or value != int(value):
                    ahead = " A negative lag would use the future." if name == "k" and str(value)[0] == "-" else ""
                    raise self.error(f"In {token.text}(), {name} is a whole number from {low} to {high}.{ahead}", token)
                options[name] = int(value)
        if isinstance(base := options.get("base"), str) or (base is not None and (base <= 0 or base == 1)):
            raise self.error("The base of a logarithm is a positive number other than 1.", token)
        if "degree" in options and (options.get("df") or 99) < options["degree"]:
            raise self.error("In bs(), df must be at least the degree, which is 3 by default.", token)
        return options


def parse_expression(text: str, resolve: Callable[[str], str]) -> Node:
    parser = ExpressionParser(text, resolve)
    node = parser.expression()
    parser.finish()
    return node
