import pytest

from crewboard import Mistake, UsageError
from crewboard.turn.skills import Skills

TEXT = "---\nname: sql\ndescription: >\n  Write safe\n  queries.\n---\n# Steps\n\nBind every value.\n---\nEnd.\n"


def skills(tmp_path, content):
    (folder := tmp_path / "queries").mkdir(exist_ok=True)
    (folder / "SKILL.md").write_bytes(content)
    return Skills([str(folder)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_listing_has_name_and_description_and_the_body_comes_on_demand(tmp_path, encoding):
    found = skills(tmp_path, TEXT.replace("\n", "\r\n").encode(encoding))
    assert found.listing().endswith("\n- sql: Write safe queries.")
    assert found.load_skill("sql") == "# Steps\n\nBind every value.\n---\nEnd."


def test_a_description_with_a_colon_is_read_and_the_name_defaults_to_the_folder(tmp_path):
    found = skills(tmp_path, b"---\ndescription: Use when: joining\n---\nx")
    assert found.listing().endswith("- queries: Use when: joining")


@pytest.mark.parametrize("content", [b"# No front matter", b"---\nname: x\n---\n", b"---\n- a\n---\n", b"\0"])
def test_a_malformed_skill_is_the_users_error(tmp_path, content):
    with pytest.raises(UsageError, match=r"SKILL\.md"):
        skills(tmp_path, content)


def test_only_the_skills_own_files_can_be_read(tmp_path):
    found = skills(tmp_path, TEXT.encode())
    (tmp_path / "outside.txt").write_text("private")
    (tmp_path / "queries/references").mkdir()
    (tmp_path / "queries/references/joins.md").write_text("Joins")
    (tmp_path / "queries/.env").write_text("private")
    (tmp_path / "queries/link.txt").symlink_to(tmp_path / "outside.txt")
    assert found.load_skill("sql").endswith("`file`: references/joins.md")
    assert found.load_skill("sql", "./references/joins.md") == "Joins"
    for name in ("../outside.txt", str(tmp_path / "outside.txt"), "link.txt", ".env"):
        with pytest.raises(Mistake, match="has no file"):
            found.load_skill("sql", name)
    with pytest.raises(Mistake, match="Your skills: sql"):
        found.load_skill("sq")
