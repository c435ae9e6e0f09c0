import pytest

from crewboard import CrewError
from crewboard.memory import Knowledge
from crewboard.memory.documents import PASSAGE, read_passages

GUIDE = "# Refunds\n\nMoney goes back within ten days.\n\n# Shipping\n\nParcels leave on Mondays.\n"
PDF = b"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 300 99] /Contents 4 0 R
/Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>> >> >> >> endobj
4 0 obj <</Length 48>> stream
BT /F 9 Tf 9 9 Td (The warranty is a year) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
"""


@pytest.fixture
def docs(tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "guide.md").write_text(GUIDE)
    return folder


def test_a_passage_is_found_and_cited_by_file_and_lines(docs, embedder):
    knowledge = Knowledge([docs], embedder=embedder)
    assert knowledge.search('when do "parcels" leave? (NOT*') == (
        "[docs/guide.md:5-7]\n# Shipping\n\nParcels leave on Mondays."
    )
    assert knowledge.search("zebra") == knowledge.search("") == "Nothing in the documents matches."


def test_only_changed_passages_are_embedded_again_and_citations_follow_the_file(docs, embedder):
    Knowledge([docs], embedder=embedder).search("parcels")
    (docs / "guide.md").write_text(GUIDE.replace("ten days.", "a month.\nAlways."))
    embedder.seen.clear()
    assert Knowledge([docs], embedder=embedder).search("parcels").startswith("[docs/guide.md:6-8]")
    assert len(embedder.seen) == 2 and "a month" in embedder.seen[1]


def test_pdf_utf16_and_chinese_are_searched_by_word_when_there_is_no_model(docs, tmp_path, monkeypatch):
    monkeypatch.setenv("CREW_EMBEDDING_MODEL", str(tmp_path))
    (docs / "terms.pdf").write_bytes(PDF)
    (docs / "zh.txt").write_text("账户在五次失败后锁定", encoding="utf-16")
    (docs / "logo.png").write_bytes(b"\x89PNG\0")
    warnings = []
    knowledge = Knowledge([docs], warn=warnings.append)
    assert knowledge.search("warranties") == "[docs/terms.pdf, page 1]\nThe warranty is a year"
    assert knowledge.search("何时锁定").startswith("[docs/zh.txt:1-1]")
    assert len(warnings) == 2 and "docs/logo.png" in warnings[0] and "by word only" in warnings[1]


def test_hidden_files_secrets_and_links_out_of_the_folder_are_left_out(docs, tmp_path):
    for name in (".env", "server.pem", "../outside.txt"):
        (docs / name).write_text("private")
    (docs / "link.txt").symlink_to(tmp_path / "outside.txt")
    assert {passage.source.partition(":")[0] for passage in read_passages([docs])[0]} == {"docs/guide.md"}


def test_cutting_loses_nothing_and_bounds_each_passage(docs):
    text = "# " + "t" * 2000 + "\n" + "".join(f"word{number} " for number in range(900)) + "\n```\n# code\n```\n" * 90
    (docs / "guide.md").write_text(text)
    passages, _ = read_passages([docs / "guide.md"])
    assert max(len(passage.text) for passage in passages) <= PASSAGE
    assert "".join("".join(passage.text for passage in passages).split()) == "".join(text.split())


def test_missing_documents_are_the_users_error(tmp_path):
    with pytest.raises(CrewError, match="does not exist"):
        Knowledge([tmp_path / "gone"]).search("anything")


@pytest.mark.model
def test_the_real_model_finds_a_passage_that_shares_no_word_with_the_query(docs):
    assert Knowledge([docs]).search("reimbursement policy").startswith("[docs/guide.md:1-3]")
