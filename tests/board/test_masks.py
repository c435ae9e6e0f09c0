"""Which texts count as tokens, and what masks do. Every token here is made up when the tests run."""

import json
import random
import re
import string
from concurrent.futures import ThreadPoolExecutor

import pytest

from crewboard.board import Board, Masks, SqliteJournal
from crewboard.board.messages import Notice, Repository, Started, Submission

MASK = r"MASKED_TOKEN_[0-9a-f]{8}"


def noise(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(length + seed * 1000).choices(alphabet, k=length))


GITHUB, VALUE, HEX = "ghp_" + noise(36), noise(32), noise(40, "0123456789abcdef")
FORMATS = {
    "github": GITHUB,
    "github fine-grained": f"github_pat_{noise(22)}_{noise(59)}",
    "gitlab": "glpat-" + noise(20),
    "openai": "sk-" + noise(48),
    "openai project": f"sk-proj-{noise(40)}_{noise(30)}",
    "anthropic": "sk-ant-" + f"api03-{noise(93)}AA",
    "aws": "AKIA" + noise(16, string.ascii_uppercase + "234567"),
    "slack": "xoxb-" + f"{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}",
    "google": "AIza" + noise(35),
    "stripe": "sk_live_" + noise(24),
    "npm": "npm_" + noise(36, seed=1),
    "pypi": "pypi-" + "AgEIcHlwaS5vcmc" + noise(60),
    "hugging face": "hf_" + noise(34, string.ascii_letters),
    "jwt": f"eyJ{noise(17)}.eyJ{noise(40)}.{noise(43)}",
}


def taught(text, path="", *, printed=False):
    masks = Masks()
    masks.learn_from_output(text) if printed else masks.learn(text, path=path)
    return masks


def shape(text, path="", **options):
    """Return the masked text with `@` for each mask, having checked that it can be restored."""
    masks = taught(text, path, **options)
    assert masks.reveal(masks.hide(text)) == text
    return re.sub(MASK, "@", masks.hide(text))


@pytest.mark.parametrize("token", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize("form", ["@", 'é = f("@")', "one\\n@\\n"])
def test_a_well_known_format_is_masked_wherever_it_stands(token, form):
    assert shape(form.replace("@", token), printed=True) == form


def test_an_aws_secret_is_known_by_the_id_beside_it():
    assert shape(f"deploy,{FORMATS['aws']},{noise(19)}/{noise(20)}\n") == "deploy,@,@\n"


@pytest.mark.parametrize("joint", ["\n", "\\n", '\\n" +\n  "'])
def test_a_private_key_is_masked_line_by_line(joint):
    edge = "-----{} RSA PRIVATE KEY-----"
    lines = [noise(64, seed=1), noise(64, seed=2), noise(10) + "=="]
    framed = joint.join([edge.format("BEGIN"), "{}", "{}", "{}", edge.format("END")])
    assert shape(framed.format(*lines)) == framed.format(*"@@@")


@pytest.mark.parametrize(
    "form",
    [
        'API_KEY = "@"',
        '{"clientSecret": "@"}',
        "db:\n  password: @\n",
        "aws_secret_access_key=@",
        'const TOKEN: &\'static str = "@";',
        'var apiKey string = "@"',
        "authToken := `@`",
        "'secret' => '@',",
        "define('AUTH_KEY', '@');",
        "<password>@</password>",
        '<add key="ApiKey" value="@"/>',
        "- name: API_TOKEN\n  value: @",
        'os.environ.get("SECRET_KEY", "@")',
        'process.env.API_KEY || "@"',
        'env["TOKEN"] = b"@"',
        'SECRET = (\n    "@"\n)',
        "${API_TOKEN:-@}",
        "ENV API_KEY @",
        'curl -H "Authorization: Bearer @"',
        '{"Authorization": "Bearer @"}',
        "https://example.com/v1?api_key=@&page=2",
        '"{\\"token\\": \\"@\\"}"',
    ],
)
@pytest.mark.parametrize("value", [VALUE, HEX])
def test_a_random_value_with_a_secret_sounding_name_is_masked_in_any_syntax(form, value):
    assert shape(form.replace("@", value)) == form


def test_a_password_in_a_url_is_masked_and_a_weak_one_only_with_its_user():
    assert shape(f"postgres://app:{VALUE}@db/shop") == "postgres://app:@@db/shop"
    assert shape("redis://app:sunshine@cache.shop.io, sunshine") == "redis://@@cache.shop.io, sunshine"


@pytest.mark.parametrize(
    "text",
    [
        'password = "hunter2"',
        "key_type = ExtendedKey, RFC822Name",
        'login(password="correct-horse-battery-staple")',
        "token = self.tokenizer.next_significant_token",
        "secret_key = load_base64_sha256_key_v2(path)",
        'key = "Content-Security-Policy-Report-Only"',
        'API_KEY = "your-api-key-goes-here-123"',
        'token = "abcdef1234567890abcdef"',
        'TOKEN = r"[A-Za-z_][A-Za-z0-9_]*"',
        "password: ${{ secrets.DB_PASSWORD_2 }}",
        "postgres://user:password@localhost:5432/db",
        "postgres://postgres:postgres@db.shop.io/db",
        "https://{user}:{word}@shop.io and https://me:$TOKEN@shop.io",
        '<div class="sk-toggleable__label-arrow-container">',
        "AKIA" + "IOSFODNN7EXAMPLE and ghp_" + "x" * 36,
        f'commit = "{HEX}"',
        f'cache_key = "{HEX}"',
        f'{{"key": "{HEX}"}}',
        f'public_key = "{VALUE}"',
        f'monkey = "{VALUE}"; author = "{VALUE}"',
        f'token_hash = "{HEX}"',
        'BEGIN = "-----BEGIN ' + 'PRIVATE KEY-----"\nENCRYPTED_PRIVATE_KEY_FOOTER = SomeVeryLongClassNameOfOurs()\n',
    ],
)
def test_ordinary_code_and_placeholders_are_left(text):
    assert shape(text) == text


def test_hashes_in_lock_files_and_short_passwords_in_tests_are_left():
    assert not taught(f'"js-token": "{VALUE}"', "web/package-lock.json")
    assert not taught(f'password="{noise(13)}"', "catalog/tests/test_views.py")
    assert taught(f'password="{noise(13)}"', "catalog/settings.py")


def test_a_dotenv_file_gives_up_weak_passwords_too_but_not_its_plain_settings():
    plain = "PORT=8080\nDB_USER=shop\nDB_PASSWORD=postgres\nMODEL=gpt-4o-mini-2024-07-18\nKEY_FILE=/etc/ssl/a1.key\n"
    text = f"export SMTP_PASS='summer 2019!'\nMAILER={VALUE}\n{plain}"
    assert shape(text, "api/.env.local") == f"export SMTP_PASS='@'\nMAILER=@\n{plain}"
    assert shape(text, ".env.example") == text


def test_only_unmistakable_formats_are_taken_from_output():
    assert shape(f'token = "{VALUE}" {GITHUB}', printed=True) == f'token = "{VALUE}" @'


@pytest.mark.parametrize("encode", [json.dumps, repr, lambda text: json.dumps(json.dumps(text))])
def test_a_token_is_hidden_in_encoded_text_too(encode):
    password = 'wint"er\\2019é'
    masks, encoded = taught(f"DB_PASSWORD={password}", ".env"), encode(f"a\n{password}\n")
    assert "2019" not in masks.hide(encoded)
    assert masks.reveal(masks.hide(encoded)) == encoded


def test_many_tokens_from_many_threads_are_all_hidden_at_any_offset():
    tokens, masks = [f"ghp_{noise(36, seed=seed)}" for seed in range(200)], Masks()
    masks.learn("PASSWORD=winter2019", path=".env")
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda token: masks.learn(token) or masks.hide(token) != token, tokens))
    text = "".join(f"{'.' * (number % 11)}{token}" for number, token in enumerate([*tokens, "winter2019"]))
    hidden = masks.hide(text)
    assert len(set(re.findall(MASK, hidden))) == 201
    assert (masks.hide(hidden), masks.reveal(hidden)) == (hidden, text)


@pytest.mark.parametrize("others", [0, 100])
@pytest.mark.parametrize("token", [GITHUB, VALUE, HEX, FORMATS["aws"]])
def test_the_head_and_tail_of_a_token_that_is_cut_short_are_masked_as_themselves(token, others):
    masks, later = Masks(), Masks()
    masks.add([token, *(noise(30, seed=seed) for seed in range(others))])
    later.add([token])
    text = f"'{token[:12]}...{token[-13:]}' {token[:-1]} {token[:14]}{token}{token[-12:]}"
    hidden = masks.hide(text)
    assert re.sub(r"MASKED_TOKEN_(\w{4}\d+_)?[0-9a-f]{8}", "@", hidden) == "'@...@' @ @@@"
    assert (masks.hide(hidden), later.reveal(hidden)) == (hidden, text)


@pytest.mark.parametrize(
    ("token", "text"),
    [
        (FORMATS["anthropic"], "sk-ant-api03-..."),
        (FORMATS["jwt"], FORMATS["jwt"].partition(".")[0]),
        (f"django-insecure-{VALUE}", "django-insecure-"),
        ("correct-horse-battery-staple", "correct-horse- or -battery-staple"),
        (GITHUB, f"{GITHUB[:8]}...{GITHUB[-4:]}"),
    ],
)
def test_an_end_that_gives_nothing_away_is_left_alone(token, text):
    masks = Masks()
    masks.add([token])
    assert masks.hide(text) == text


def test_a_tokens_head_is_masked_in_what_is_posted_and_alike_for_a_later_reader(board):
    board.masks.add([GITHUB])
    hidden = board.masks.hide(GITHUB[:20])
    assert board.post(Notice(topic="t", text=GITHUB[:20])).text == hidden != GITHUB[:20]
    (hashed,) = board.journal.put([f"{GITHUB[:20]} {GITHUB}".encode()])
    board.post(Submission(files={"a.txt": hashed}))
    assert Board(board.journal).masks.hide(GITHUB[:20]) == board.masks.hide(GITHUB[:20]) == hidden


def test_a_mask_depends_on_the_token_and_the_base_alone():
    def mask(base, *others):
        masks = taught(" ".join([*others, GITHUB]))
        masks.salt_with(base)
        return masks.hide(GITHUB)

    assert mask({"a": "1"}) == mask({"a": "1"}, FORMATS["npm"]) != mask({"a": "2"})


@pytest.fixture
def board():
    return Board(SqliteJournal(":memory:", create=True))


def start(board, request="Do it", **fields):
    return board.post(Started(run="run", version="1", request=request, crew={}, **fields))


def test_all_that_is_posted_is_masked_but_what_the_run_is_rebuilt_from(board):
    (hashed,) = board.journal.put([b"text"])
    board.masks.add([GITHUB, hashed[:12]])
    base = {f"{GITHUB}.txt": hashed}
    started = start(board, f"Use {GITHUB}", base=base, repo=Repository(path=".", test_command=f"T={GITHUB} make"))
    assert (started.request, started.base) == (f"Use {board.masks.hide(GITHUB)}", base)
    assert GITHUB in started.repo.test_command
    assert board.post(Submission(files=base)).files == base
    assert GITHUB not in board.post(Notice(topic="t", text=GITHUB, data={GITHUB: [GITHUB]})).model_dump_json()


def test_a_file_keeps_its_tokens_but_not_our_keys(board):
    board.hide(["a-key-of-ours"])
    board.masks.learn(GITHUB)
    assert board.without_keys(f"a-key-of-ours {GITHUB}") == f"[redacted] {GITHUB}"
    assert re.fullmatch(rf"\[redacted\] {MASK}", board.redact(f"a-key-of-ours {GITHUB}"))


def test_a_later_reader_of_the_journal_knows_each_token_in_the_changed_files(board):
    board.masks.learn("A_PASSWORD=winter2019\nB_PASSWORD=summer2020", path=".env")
    old, new = board.journal.put(['é = connect("winter2019")'.encode(), b'connect("summer2020")'])
    start(board, base={"a.py": old})
    board.post(Submission(files={"a.py": new}))
    hidden = Board(board.journal).masks.hide("winter2019 summer2020")
    assert hidden == board.masks.hide("winter2019 summer2020")
    assert "20" not in re.sub(MASK, "", hidden)
    assert "winter" not in "".join(board.journal.entries())


def test_the_entries_alone_can_be_opened_without_the_files_that_hold_tokens(board):
    board.masks.learn(GITHUB)
    (hashed,) = board.journal.put([GITHUB.encode()])
    start(board, base={"a.txt": hashed}, repo=Repository(path=".", with_tokens=("a.txt",)))
    copy = SqliteJournal(":memory:", create=True)
    copy.append(1, board.journal.entries())
    assert Board(copy).redact("Plain words") == "Plain words"
    assert Board(board.journal).redact(GITHUB) == board.redact(GITHUB) != GITHUB


def test_a_token_that_the_model_made_up_is_not_learned_from_output(board):
    board.post(Notice(topic="thought", text=f"I will test with {GITHUB}"))
    board.masks.learn_from_output(f"{GITHUB} {FORMATS['npm']}")
    assert board.masks.found_in(f"{GITHUB} {FORMATS['npm']}") == [FORMATS["npm"]]
