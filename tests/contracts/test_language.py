"""The allow-list, the compiler and its words."""

import ast
from pathlib import Path

import pytest
from flows.driving import command
from hypothesis import given
from hypothesis import strategies as st

from liftworks.jobs.ctr.plans import Predict, Train
from liftworks.jobs.language import ProgramError, compile_program, explain, read_source
from liftworks.jobs.language.program import Mask, Selection
from liftworks.jobs.language.source_writer import write_program
from liftworks.jobs.language.syntax import parse
from liftworks.jobs.match.plan import Match
from liftworks.jobs.plans import plan_classes

EXAMPLES = Path(__file__).parents[2] / "examples"
SOURCES = [read_source(file) for file in sorted(EXAMPLES.glob("*.job"))]
NAMES = {"publisher": "news", "advertiser": "acme", "matcher": "notary"}
START = """news = publisher("news")
acme = advertiser("acme")
ours = news.table("users")
theirs = acme.table("buyers")
"""


def refusal(fifth_line):
    with pytest.raises(ProgramError) as raised:
        compile_program(f"{START}{fifth_line}\nmatch(ours, theirs, min_size=7)\n")
    assert raised.value.line == 5, raised.value
    return str(raised.value)


def test_a_program_splits_into_plans_that_hold_only_their_own_partys_tables():
    program = compile_program(SOURCES[0])
    expected = Match(users="users", targeting="prospects", non_targeting="customers", protocol="ecdh", ids="google")
    assert program.steps[0].plan() == expected
    assert (program.limits.memory, program.limits.time) == (4 * 2**30, 3600)
    tables = {name: [each.table for each in program.part(name)[1].tables] for name in ("news", "acme")}
    assert tables == {"news": ["users"], "acme": ["prospects", "customers"]}


def test_a_matcher_has_a_part_only_in_the_steps_that_need_one():
    steps = 'matcher("notary")\nmatch(ours, theirs)\nmatch(ours, theirs, protocol="matcher")'
    assert {number: step.tables for number, step in compile_program(START + steps).part("notary").items()} == {2: ()}


def test_a_step_that_uses_a_model_takes_over_its_settings():
    steps = 'm = train(ours, theirs, model="m", ids="meta", encryption="paillier")\npredict(ours, theirs, model=m)'
    step = compile_program(START + steps).steps[1]
    plan = Predict(model="m", impressions="users", users="buyers", pair="a" * 32, ids="meta", encryption="paillier")
    assert step.differences(plan) == []


@pytest.mark.parametrize(
    ("python", "cause"),
    [
        ("import os", "an import is not allowed"),
        ("from os import system", "an import"),
        ("def f(): pass", "a definition"),
        ("class A: pass", "a definition"),
        ("f = lambda: 1", "a definition"),
        ("while True: pass", "a loop"),
        ("x = [each for each in ours]", "a loop"),
        ("if ours: match(ours, theirs)", "a condition"),
        ("x = 9 ** 9 ** 9", "arithmetic"),
        ("x = theirs['id']", "indexing"),
        ("x = theirs.columns", "an attribute"),
        ("x = f'{theirs}'", "a formatted string"),
        ("match(*[ours, theirs])", "unpacking"),
        ("match(ours, **theirs)", "unpacking"),
        ("x = theirs.__class__()", "'__class__' is not allowed"),
        ("__import__('os')", "'__import__' is not allowed"),
        ("eval('1')", "eval is not allowed as a call"),
        ("x = 'a'.format()", "Only a party or a table"),
        ("theirs.collect()", "collect is not allowed on a table"),
        ("publisher('news')('x')", "this piece of Python"),
        ("news.name = 'x'", "this piece of Python"),
        ("a = b = 1", "this piece of Python"),
        ("x = (y := 1)", "this piece of Python"),
        ("x = {'a': 1}", "this piece of Python"),
        ("x = b'a'", "this piece of Python"),
        ("del ours", "this piece of Python"),
        ("with ours: pass", "this piece of Python"),
        ("# \u202e reversed", "U+202E"),
        ("x = 1\0", "U+0000"),
        ("x = '\\ud800'", "half of a character"),
        ("x = 1e999", "a number is at most"),
        ("x = = 1", "cannot be read"),
        pytest.param("x = " + "[" * 5000 + "]" * 5000, "nested more than 8", id="brackets"),
        pytest.param("x = " + "-" * 50_000 + "1", "too long", id="signs"),
        pytest.param("x = ours" + ".drop('a')" * 200, "too long", id="chain"),
        pytest.param("x = '" + "\\'" * 90_000, "an open quote", id="quotes"),
        pytest.param("x = [" + "publisher('news')," * 300 + "]", "300 calls", id="calls"),
        pytest.param("#" * 200_001, "at most 200,000 characters", id="size"),
    ],
)
def test_python_outside_the_allow_list_is_refused_at_its_line(python, cause):
    assert cause in refusal(python)


def test_a_program_is_never_executed(tmp_path):
    refusal(f"open({str(tmp_path / 'made')!r}, 'w')")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flow",
    [
        "match(theirs, theirs)",
        "train(theirs.select('id', 'age').hash('age'), theirs, model='m')",
        "news.receive(theirs)",
        "send(theirs, to=news)",
        "x = ours.join(theirs)",
        "x = ours.select([theirs])",
        "train(ours, theirs, model='m', label=theirs)",
        "train(ours, theirs, model='m', categorical=[theirs])",
    ],
)
def test_a_raw_column_sent_across_is_refused_at_its_line(flow):
    assert "would send raw columns of acme's table 'buyers' to " in refusal(flow)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("match(ours, ours)", "raw columns of news's table 'users' to the advertiser"),
        ("match(ours)", "needs a targeting list"),
        ("match(ours, 'buyers')", "targeting must be a table of the advertiser"),
        ("match(ours, theirs, protocl='ecdh')", "Did you mean protocol?"),
        ("match(ours, theirs, protocol='sgx')", "protocol cannot be 'sgx'"),
        ("match(ours, theirs, ids='meta', ids='raw')", "ids is given twice"),
        ("match(ours, theirs, protocol='matcher')", "needs a matcher"),
        ("match(ours, theirs, theirs.select('id'))", "one table in two ways"),
        ("match(ours, theirs); match(ours, theirs.select('id'))", "same tables and settings"),
        ("match(ours, thiers)", "Did you mean theirs?"),
        ("train(ours, theirs)", "train needs model"),
        ("train(ours, theirs, model='../m')", "cannot name a model"),
        ("train(ours, theirs, model='m', prior=2)", "prior cannot be 2"),
        ("predict(ours, theirs, model=train(ours, theirs.hash('city'), model='m'))", "hashes and buckets"),
        ("theirs.drop('income')", "changes no table"),
        ("theirs = theirs.drop('income')", "the name theirs is taken"),
        ("x = theirs.select('id').hash('city')", "'city' has been left out"),
        ("x = theirs.hash('city').drop('city')", "has a mask already"),
        ("x = theirs.bucket('age', 40, 30)", "rising edges"),
        ("x = acme.table('../key')", "cannot name a table"),
        ("x = advertiser('other')", "one advertiser"),
        ("x = matcher('news')", "two roles"),
        ("matcher('notary')", "takes part in no step"),
        ("limits(memory=4)", '"512M" or "4G"'),
    ],
)
def test_mistakes_are_named_with_their_line(mistake, cause):
    assert cause in refusal(mistake)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_program_is_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "a.job").write_text(SOURCES[1] + "\n\n", encoding=encoding, newline=newline)
    assert read_source(tmp_path / "a.job") == SOURCES[1]


def test_check_names_the_file_and_the_line(tmp_path):
    (tmp_path / "a.job").write_text(START + "import os")
    ended = command("job", "check", tmp_path / "a.job")
    assert (ended.code, "a.job, line 5: an import is not allowed" in ended.err) == (2, True)


def words(source):
    return " ".join(explain(compile_program(source)).split())


def test_the_explanation_follows_the_program_and_not_its_remarks():
    guarded = words(SOURCES[1])
    assert "'age' is first cut into 5 bands, at 25, 35, 50 and 65" in guarded
    assert "EVERY column, including any that is added later; 'session' is left out" in guarded
    assert "TAKE CARE" not in guarded
    bare = words(START + "# Fully encrypted\ntrain(ours, theirs, model='m', encryption='none', max_leakage=1)")
    assert "Fully" not in bare
    assert all(warning in bare for warning in ("Encryption is OFF", "NOTHING limits", "lets 100% of its columns"))
    assert all(told in guarded for told in ("at most 35% of", "The chance of a click itself reveals"))
    assert "acme sees who is browsing at news" in words(START + "serve(ours, theirs, model='m')")


@pytest.mark.parametrize("kind", plan_classes().values())
def test_every_kind_of_plan_is_a_step_that_says_what_each_party_learns(kind):
    model = ", model='m'" * ("model" in kind.model_fields)
    plan = compile_program(f"{START}{kind.kind}(ours, theirs{model})").steps[0].plan()
    assert all(plan.disclosure(NAMES).learns[role] for role in plan.roles())
    assert "more than 10,000,000 distinct ids" in words(f"{START}{kind.kind}(ours, theirs{model})")


headers = st.text(min_size=1, max_size=8)


@given(
    st.lists(headers, min_size=1, max_size=4, unique=True),
    st.floats(0, 10),
    st.lists(st.sampled_from(["news", "a-b", "class", "users", "9", "train"]), min_size=2, max_size=2, unique=True),
)
def test_a_written_program_compiles_to_the_plan_that_it_was_written_for(columns, noise, names):
    plan = Train(model="m", impressions="i", users="u", categorical=columns, embedding_noise=noise)
    masks = (Mask(column=columns[0], kind="bucket", edges=(-1.5, noise)),)
    seen = Selection(party=names[1], table="u", columns=columns, masks=masks)
    source = write_program(plan, dict(zip(NAMES, names, strict=False)), {"users": seen}, then=plan.followed_by)
    training, prediction = compile_program(source).steps
    assert training.plan() == plan
    assert training.tables[1].same_as(seen)
    assert prediction.tables == training.tables
    assert training.differences(plan.model_copy(update={"advertiser_learning_rate": 0.1})) == []
    assert len(training.differences(plan.model_copy(update={"embedding_noise": noise + 1}))) == 1


ALLOWED = (ast.Assign, ast.Expr, ast.Call, ast.keyword, ast.Attribute, ast.Name, ast.Constant, ast.List, ast.Tuple)
ALLOWED += (ast.UnaryOp, ast.USub, ast.Load, ast.Store)

values = st.recursive(
    st.sampled_from(["news", "acme", "ours", "theirs", "'id'", "'m'", "''", "-1", "2.5", "True", "None"]),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]"),
        st.builds(
            "{}({})".format,
            st.sampled_from([*plan_classes(), "limits", "matcher", "acme.table", "theirs.bucket", "ours.select"]),
            st.lists(
                st.builds("{}{}".format, st.sampled_from(["", "", "", "model=", "bottom=", "time=", "top="]), inner),
                max_size=4,
            ).map(", ".join),
        ),
    ),
    max_leaves=8,
)
spliced = st.builds(
    lambda source, at, cut, piece: source[:at] + piece + source[at + cut :],
    st.sampled_from(SOURCES),
    st.integers(100, 700),
    st.integers(0, 12),
    st.one_of(values, st.text(max_size=4), st.text("()[]{}.,=-*'\"#\\\n\t :;_0ef", max_size=4)),
)


@pytest.mark.parametrize(
    "texts", [st.text(), spliced, values.map(f"{START}x = {{}}".format)], ids=["any", "cut", "calls"]
)
@given(data=st.data())
def test_any_text_compiles_within_the_allow_list_or_is_refused_at_a_line(texts, data):
    source = data.draw(texts)
    try:
        program = compile_program(source)
    except ProgramError as error:
        line = error.line
    else:
        assert all(isinstance(node, ALLOWED) for statement in parse(source) for node in ast.walk(statement))
        assert explain(program)
        line = program.steps[-1].line
    assert 1 <= line <= source.count("\n") + 1
