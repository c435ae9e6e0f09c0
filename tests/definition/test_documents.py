import codecs

import pytest

from crewboard import load_crew

CLEAN = """\
name: café
agents:
  coder:
    role: 开发工程师
    goal: |
      Two
      lines
tasks:
  code:
    agent: coder
    description: Implement {request}
"""
ONE_AGENT = "agents: {a: {role: A}}\n"

SAVED = {
    "utf-8 with a mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "document markers": f"%YAML 1.1\n---\n{CLEAN}...\n---\n".encode(),
    "a trailing marker": f"{CLEAN}---\n# nothing more\n".encode(),
    "no last line end": CLEAN.rstrip().encode(),
    "tabs at line ends": CLEAN.replace(":\n", ":\t\n").encode(),
    "no-break spaces": CLEAN.replace("  ", "\xa0\xa0").replace(": ", ":\xa0").encode(),
    "a chat's fence": f"```yaml\n{CLEAN}```\n".encode(),
    "an end-of-file byte": CLEAN.encode() + b"\x1a",
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    crew = load(SAVED[saved])
    assert crew == load(CLEAN)
    assert (crew.name, crew.agents["coder"].role, crew.agents["coder"].goal) == ("café", "开发工程师", "Two\nlines")


@pytest.mark.parametrize(("role", "encoding", "named"), [("开发工程师", "gbk", "GBK"), ("Rédacteur", "cp1252", "1252")])
def test_a_legacy_encoding_is_read_and_named(load, role, encoding, named):
    crew = load(CLEAN.replace("café", "x").replace("开发工程师", role).encode(encoding))
    assert crew.agents["coder"].role == role
    assert named in crew.notices[0]


@pytest.mark.parametrize(
    "role", ["かいはつしゃ".encode("shift-jis"), "Исследователь".encode("cp1251"), b"R\xc3\xa9d\x92"]
)
def test_an_encoding_that_cannot_be_told_is_refused(mistakes, role):
    saved = CLEAN.replace("café", "x").encode().replace("开发工程师".encode(), role)
    assert mistakes(saved) == ["crew.yaml:4: is not UTF-8 text; save the file as UTF-8"]


def test_anchors_and_merge_keys_work_and_may_stand_under_a_key_of_their_own(load):
    crew = load("""
        defaults: &calm {temperature: 0, role: Anyone}
        x-more: {ranked: &ranked {rank: 2, temperature: 1}}
        agents:
          a: {<<: [*calm, *ranked], role: A}
        tasks:
          one: &job {agent: a, description: Do it}
          two: {<<: *job, context: []}
    """)
    assert (crew.agents["a"].role, crew.agents["a"].temperature, crew.agents["a"].rank) == ("A", 0, 2)
    assert (crew.tasks["two"].description, crew.tasks["two"].context) == ("Do it", ())


def test_what_yaml_would_take_for_a_number_or_a_truth_stays_text_where_text_is_meant(load):
    crew = load("""
        name: 1.10
        inputs: {country: no, version: 1.10, zip: 007, day: 2026-01-02, clock: 12:30, blank: , list: [1, a]}
        agents: {no: {role: on, memory: yes}}
        tasks: {1: {agent: no, description: 3.50}}
    """)
    written = {"country": "no", "version": "1.10", "zip": "007", "day": "2026-01-02", "clock": "12:30"}
    assert crew.inputs == written | {"blank": "", "list": '[1, "a"]'}
    assert (crew.name, crew.agents["no"].role, crew.agents["no"].memory) == ("1.10", "on", True)
    assert (crew.tasks["1"].agent, crew.tasks["1"].description) == ("no", "3.50")


def test_a_comma_between_braces_does_not_cut_a_sentence(load):
    crew = load("""
        agents: {a: {role: A, goal: Write small, correct code, backstory: Counts 1,2,3.}}
        tasks: {t: {agent: a, description: x}}
    """)
    assert (crew.agents["a"].goal, crew.agents["a"].backstory) == ("Write small, correct code", "Counts 1,2,3.")


def test_a_placeholder_needs_no_quotes(load):
    assert load(ONE_AGENT + "tasks:\n  t:\n    description: {request}\n").tasks["t"].description == "{request}"


def test_json_may_have_comments_tabs_trailing_commas_and_escapes(write):
    text = '{ // a crew\n\t"agents":{"a":{"role":"\\ud83d\\ude00 /* kept */",},},\n/* "x": 1,\n*/ "tasks": '
    crew = load_crew(write("mine.jsonc", text + '{"t": {"description": "See http:\\/\\/x//y"}}}'))
    assert (crew.agents["a"].role, crew.tasks["t"].description) == ("😀 /* kept */", "See http://x//y")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("tasks:\n\tt: {}\n", 2, "indented with a tab"),
        ("name: x\ndescription: Note: this\n", 2, "quote text that contains one"),
        ('name: "x\ntasks: {}\n', 1, "never closed"),
        ("name: x\ntasks\nagents: {}\n", 2, "is a colon missing"),
        ("tasks:\n  t:\n    agent：a\n    description: x\n", 3, "full-width colon"),
        ("tasks:\n  t:\n    description: {request} please\n", 3, "quote text that begins with"),
        ("tasks:\n  t: {description: Do {request}, agent: a}\n", 2, "braces inside braces"),
        ("tasks:\n  t:\n    context: [a, b\n    agent: x\n", 4, "bracket that opens on line 3"),
        ('name: "C:\\some"\n', 1, "single quotes"),
        ('name: "a\\0b"\n', 1, "control character U+0000"),
        ("name: x\nmodel: a\x07\n", 2, "control character U+0007"),
        ("name: a\n---\nname: b\n", 3, "a second document"),
        ("# only a comment\n", 1, "empty"),
        ("- a\n- b\n", 1, "not a list"),
        ("name: a\nmodel: m\nname: b\n", 3, "duplicate key `name`; it is already on line 1"),
        (ONE_AGENT + "tasks:\n  t:\n    description: x\n    writes: *.py\n", 5, 'quote it: "*.py"'),
        ("name: !!python/name:os.getcwd x\n", 1, "is not supported"),
        ("tasks: &self {t: *self}\n", 1, "no anchor of that name is complete"),
    ],
)
def test_a_slip_in_the_syntax_gets_its_line_and_its_cause(mistakes, text, line, cause):
    found = mistakes(text)
    assert any(each.startswith(f"crew.yaml:{line}: ") and cause in each for each in found), found


def doubling(first, steps, shape):
    return f"x-0: &a0 {first}\n" + "".join(f"x-{n + 1}: &a{n + 1} {shape.format(f'*a{n}')}\n" for n in range(steps))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: " + "x" * 1_000_001, "the limit is 1,000,000 bytes"),
        ("name: " + "[" * 100, "the limit is 40 levels"),
        (doubling("x", 50, "[{0}]"), "the limit is 40 levels"),
        (doubling("x", 30, "[{0}, {0}]"), "with aliases written out"),
        (doubling("x" * 20_000, 9, "[{0}, {0}]"), "with aliases written out"),
    ],
    ids=["size", "depth", "depth by aliases", "many values", "much text"],
)
def test_a_file_beyond_a_limit_is_refused(mistakes, text, cause):
    assert cause in mistakes(text)[0]
