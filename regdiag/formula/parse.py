"""The algebra of terms: + - * : ^ . 0 1."""

from collections.abc import Callable, Collection, Iterable

from regdiag.errors import InputError
from regdiag.formula.expressions import ExpressionParser, Token
from regdiag.formula.tree import Formula, Node, Term, column_node

MAX_COLUMNS = 2000
MAX_INTERACTION = 8
Terms = dict[frozenset[str], Term]


def parse_formula(
    text: str, resolve: Callable[[str], str], dot: Iterable[str] = (), parameters: Collection[str] = ()
) -> Formula:
    """`resolve` turns a name into a column, `dot` lists what '.' stands for, and `parameters` make it nonlinear."""
    parser = _FormulaParser(text, resolve, parameters)
    if not any(token.text == "~" and token.kind == "symbol" for token in parser.tokens[1:]):
        raise InputError(f'The formula needs a response, a ~ and predictors, like "y ~ x1 + x2". It is "{text[:80]}".')
    response = parser.expression()
    parser.expect("~")
    if not response.columns:
        raise parser.error("The left side of the formula must use a column.", parser.tokens[0])
    if parameters:
        formula = Formula(response, curve=parser.expression())
    else:
        parser.dot = [name for name in dot if name not in response.columns]
        terms = sorted(parser.sum(top=True).values(), key=len)
        formula = Formula(response, tuple(terms), parser.intercept)
    parser.finish()
    if not formula.atoms and not formula.intercept:
        raise InputError("The formula has neither an intercept nor a predictor.")
    current = {read for read in response.reads if read[1] == 0}
    for atom in formula.atoms:
        if current and current <= atom.reads:
            raise InputError(
                f"The predictor {atom.source} uses the response {response.source} itself. Remove it, or lag it."
            )
    return formula


def _key(term: Term) -> frozenset[str]:
    return frozenset(atom.source for atom in term)


class _FormulaParser(ExpressionParser):
    dot: list[str]
    intercept = True

    def sum(self, top: bool = False) -> Terms:
        depth = self.depth
        self.descend()
        terms: Terms = {}
        adding = not self.accept("-")
        self.accept("+")
        while True:
            if self.token.text in ("0", "1") and self.token.kind == "number" and top:
                self.intercept = (self.take().text == "1") == adding
            elif adding:
                terms = self.limited(terms | self.product())
            else:
                removed = self.product()
                terms = {key: term for key, term in terms.items() if key not in removed}
            if not (self.peek("+") or self.peek("-")):
                self.depth = depth
                return terms
            adding = self.take().text == "+"
            adding ^= self.accept("-")

    def product(self) -> Terms:
        terms = self.interaction()
        while self.accept("*"):
            right = self.interaction()
            terms = self.limited(terms | right | self.crossed(terms, right))
        if self.peek("/"):
            raise self.error("Outside I(), / does not divide. Write I(a / b) for a ratio, or a + a:b for nesting.")
        if self.peek("|"):
            raise self.error("Random effects are not supported. For fixed effects add C(group) as a term.")
        return terms

    def interaction(self) -> Terms:
        terms = self.power()
        while self.accept(":"):
            terms = self.crossed(terms, self.power())
        return terms

    def power(self) -> Terms:
        base = self.atom()
        if not self.peek("**"):
            return base
        sign, degree = self.take(), self.take()
        if len(base) == 1:
            inner = " * ".join(atom.source for atom in next(iter(base.values())))
            raise self.error(
                f"Outside I(), ^ crosses terms, so this power would be dropped. Write I({inner}^{degree.text}).", sign
            )
        if degree.text not in map(str, range(1, MAX_INTERACTION + 1)):
            raise self.error(f"The order of an interaction is a whole number from 1 to {MAX_INTERACTION}.", degree)
        terms = base
        for _ in range(int(degree.text) - 1):
            terms = self.limited(terms | self.crossed(terms, base))
        return terms

    def atom(self) -> Terms:
        if self.accept("("):
            terms = self.sum()
            self.expect(")")
            return terms
        token = self.token
        if self.accept("."):
            nodes = [column_node(self.resolve(name)) for name in self.dot[: MAX_COLUMNS + 1]]
        elif token.kind in ("name", "quoted", "number", "text"):
            nodes = [self.variable(self.primary(), token)]
        else:
            raise self.unexpected("a predictor")
        return self.limited({_key((node,)): (node,) for node in nodes})

    def variable(self, node: Node, token: Token) -> Node:
        if node.kind == "text":
            raise self.error("Quotes make text. To name a column, use backticks: `like this`.", token)
        if not node.reads:
            raise self.error("A constant cannot be a term. Put arithmetic inside I(), like I(2 * x).", token)
        return node

    def crossed(self, left: Terms, right: Terms) -> Terms:
        terms: Terms = {}
        for one in left.values():
            for other in right.values():
                term = tuple({atom.source: atom for atom in one + other}.values())
                if len(term) > MAX_INTERACTION:
                    raise self.error(f"An interaction of more than {MAX_INTERACTION} variables is past the limit.")
                terms.setdefault(_key(term), term)
            self.limited(terms)
        return terms

    def limited(self, terms: Terms) -> Terms:
        if len(terms) > MAX_COLUMNS:
            raise self.error(f"The formula expands to more than {MAX_COLUMNS:,} terms, which is the limit.")
        return terms
