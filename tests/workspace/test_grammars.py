import pytest
from ast_grep_py import SgRoot

from crewboard import UsageError
from crewboard.folders import config_folder
from crewboard.workspace.toolchain import GRAMMARS, toolchains


def test_ast_grep_has_each_grammar_that_a_toolchain_may_name():
    assert {SgRoot("x", grammar).root().text() for grammar in GRAMMARS} == {"x"}


def test_a_grammar_that_it_lacks_is_refused_when_the_toolchain_is_read():
    (config_folder() / "toolchains").mkdir()
    (config_folder() / "toolchains/perl.toml").write_text(
        'extensions = [".pl"]\ntest_command = "prove"\ngrammar = "perl"'
    )
    with pytest.raises(UsageError, match="no grammar 'perl'; leave the key out"):
        toolchains()
