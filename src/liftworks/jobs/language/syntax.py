"""The allow-list. Whatever passes here is no more than this:

statement = [name "="] call
call      = (name | value "." name) "(" value, ..., name "=" value, ... ")"
value     = call | name | text | number | True | False | None | "[" value, ... "]"
"""

import ast
import io
import re
import threading
import tokenize
import warnings
from contextlib import suppress
from pathlib import Path

from liftworks.errors import InputError

MAX_CHARACTERS = 200_000
MAX_STATEMENTS = 200
MAX_BRACKETS = 8  # inside each other
MAX_SYMBOLS = 1000  # in a statement, apart from its commas and literals
MAX_DEPTH = 200  # of a statement's tree; each link in a chain of calls adds two
MAX_NUMBER = 10**15

_CONSTRUCTS = {
    "an import": (ast.Import, ast.ImportFrom),
    "a definition": (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda),
    "a loop": (ast.For, ast.AsyncFor, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
    "a condition": (ast.If, ast.IfExp, ast.Match, ast.Compare, ast.BoolOp),
    "arithmetic": (ast.BinOp, ast.UnaryOp, ast.AugAssign),
    "indexing": (ast.Subscript,),
    "a formatted string": (ast.JoinedStr,),
    "unpacking": (ast.Starred,),
    "an attribute that is not called": (ast.Attribute,),
}
_quietly = threading.Lock()  # the filter of warnings is shared by a server's threads


class ProgramError(InputError):
    """A fault in a program, at a line."""

    def __init__(self, line: int, fault: str) -> None:
        super().__init__(f"Line {line}: {fault}")
        self.line, self.fault = line, fault


def read_source(file: Path) -> str:
    """A program's text, which is the same however an editor ends its lines or encodes it."""
    try:
        with file.open("rb") as handle:
            data = handle.read(4 * MAX_CHARACTERS + 8)  # enough for `parse` to see that it is too long
        return normalised(data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{file} is not a program's text. Save it as UTF-8.") from None


def normalised(source: str) -> str:
    return re.sub(r"\r\n?", "\n", source).rstrip() + "\n"


def parse(source: str) -> list[ast.Assign | ast.Expr]:
    """A text's statements. Raises ProgramError, and nothing else, on any text outside the language."""
    _check_characters(source)
    with _quietly, warnings.catch_warnings(action="ignore"):
        _check_size(source)
        try:
            statements = ast.parse(source).body
        except SyntaxError as error:
            raise ProgramError(error.lineno or 1, f"this cannot be read ({error.msg[:200]}).") from None
        except (ValueError, RecursionError, MemoryError):
            raise ProgramError(1, "the program cannot be read, since it is nested too deeply.") from None
    if len(statements) > MAX_STATEMENTS:
        raise ProgramError(statements[MAX_STATEMENTS].lineno, f"a program has at most {MAX_STATEMENTS} statements.")
    return [_statement(each) for each in statements]


def _check_characters(source: str) -> None:
    """A character that hides or reorders text would show a signer one program, and the compiler another."""
    if len(source) > MAX_CHARACTERS:
        line = source.count("\n", 0, MAX_CHARACTERS) + 1
        raise ProgramError(line, f"a program has at most {MAX_CHARACTERS:,} characters.")
    for number, text in enumerate(source.split("\n"), start=1):
        if hidden := next((each for each in text if each != "\t" and not each.isprintable()), None):
            raise ProgramError(number, f"it holds the invisible character U+{ord(hidden):04X}. Delete it.")


def _check_size(source: str) -> None:
    """Before Python's parser, which recurses."""
    brackets = symbols = 0
    with suppress(tokenize.TokenError, SyntaxError):  # the parser names these better
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            if token.type == tokenize.ERRORTOKEN:  # going on would search the rest of the line again at each one
                raise ProgramError(token.start[0], "this cannot be read. Look for an open quote or a stray character.")
            if token.type == tokenize.NEWLINE:
                symbols = 0
            elif token.type in (tokenize.OP, tokenize.NAME) and token.string != ",":
                symbols += 1
                brackets += (token.string in "([{") - (token.string in ")]}")
            elif token.type == tokenize.STRING and re.match(r"(?i)r?f", token.string):  # it has a parser of its own
                raise ProgramError(token.start[0], _not_allowed("a formatted string"))
            if brackets > MAX_BRACKETS:
                raise ProgramError(token.start[0], f"brackets are nested more than {MAX_BRACKETS} deep.")
            if symbols > MAX_SYMBOLS:
                raise ProgramError(token.start[0], "the statement is too long. Split it, and name its parts.")


def _statement(node: ast.stmt) -> ast.Assign | ast.Expr:
    match node:
        case ast.Assign(targets=[ast.Name() as name], value=value):
            _check_name(name.id, name)
            _check_value(value, 0)
            return node
        case ast.Expr(value=ast.Call() as call):
            _check_value(call, 0)
            return node
        case ast.Expr(value=value):
            _check_value(value, 0)
            raise ProgramError(node.lineno, "this does nothing. For a remark, begin the line with #.")
    raise _refusal(node)


def _check_value(node: ast.expr, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ProgramError(node.lineno, "the statement is too long. Split it, and name its parts.")
    inner: list[ast.expr] = []
    match node:
        case ast.Constant(value=str() | None):
            pass
        case ast.Constant(value=int() | float() as number):
            if not abs(number) <= MAX_NUMBER:
                raise ProgramError(node.lineno, f"a number is at most {MAX_NUMBER:,}.")
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
            inner = [node.operand]
        case ast.Name(id=name):
            _check_name(name, node)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            inner = items
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name) as called):
            _check_name(name, called)
            _check_keywords(node)
            inner = [called.value] if isinstance(called, ast.Attribute) else []
            inner += [*node.args, *(each.value for each in node.keywords)]
        case _:
            raise _refusal(node)
    for each in inner:
        _check_value(each, depth + 2)


def _check_keywords(call: ast.Call) -> None:
    seen = set()
    for keyword in call.keywords:
        if keyword.arg is None:
            raise ProgramError(keyword.lineno, _not_allowed("unpacking"))
        if keyword.arg in seen:
            raise ProgramError(keyword.lineno, f"{keyword.arg} is given twice.")
        _check_name(keyword.arg, keyword)
        seen.add(keyword.arg)


def _check_name(name: str, node: ast.expr | ast.keyword) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name):
        raise ProgramError(
            node.lineno, f"the name {name[:63]!r} is not allowed. Begin with a letter, and use A to Z, digits and _."
        )


def _refusal(node: ast.stmt | ast.expr) -> ProgramError:
    what = next((words for words, kinds in _CONSTRUCTS.items() if isinstance(node, kinds)), "this piece of Python")
    return ProgramError(node.lineno, _not_allowed(what))


def _not_allowed(what: str) -> str:
    return f"{what} is not allowed. A program has only calls, names, text, numbers and lists."
