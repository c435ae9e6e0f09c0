"""The spec and the delivered project's README as Markdown, with headings in the request's language."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from ._language import is_chinese

_CHINESE = {
    "Spec": "规格说明",
    "Kind of change": "变更类型",
    "Files": "文件",
    "Constraints": "约束",
    "Assumptions": "假设",
    "Packages": "依赖包",
    "Interface": "接口",
    "Criteria": "验收标准",
    "Behaviour": "行为",
    "Earlier tests that no longer hold": "不再成立的已有测试",
    "Why it cannot be built": "无法实现的原因",
    "Commands": "命令",
    "Set-up": "安装",
    "Run": "运行",
    "Tests": "测试",
}


def render_spec(spec: Mapping[str, Any]) -> str:
    criteria = [
        "\n".join(
            [f"- {each['id']}: {each['text']}{_by_review(each)}", *(f"  - {_example(one)}" for one in each["examples"])]
        )
        for each in spec["criteria"]
    ]
    sections = {
        "Why it cannot be built": spec["conflict"],
        "Kind of change": "" if spec["kind"] == "feature" else spec["kind"],
        "Files": _bullets(spec["files"]),
        "Constraints": _bullets(spec["constraints"]),
        "Assumptions": _bullets(spec["assumptions"]),
        "Packages": _bullets(spec["packages"]),
        "Commands": _bullets([f"{name}: `{line}`" for name, line in spec["commands"].items() if line]),
        "Earlier tests that no longer hold": _bullets(spec["overrides"]),
        "Criteria": "\n".join(criteria),
        "Interface": _interface(spec),
    }
    return _document(spec, f"# {_heading(spec, 'Spec')}", sections)


def render_readme(spec: Mapping[str, Any], title: str, commands: Mapping[str, Sequence[str]]) -> str:
    """Render a README from the spec. Its examples are left out, because an arbiter may have found one wrong."""
    sections = {
        **{name: "\n".join(["```sh", *lines, "```"]) for name, lines in commands.items() if lines},
        "Interface": _interface(spec),
        "Behaviour": _bullets([each["text"] for each in spec["criteria"]]),
        "Assumptions": _bullets(spec["assumptions"]),
        "Packages": _bullets(spec["packages"]),
    }
    return _document(spec, title, sections) + "\n"


def _document(spec: Mapping[str, Any], title: str, sections: Mapping[str, str]) -> str:
    parts = [f"## {_heading(spec, name)}\n{text}" for name, text in sections.items() if text]
    return "\n\n".join([f"{title}\n{spec['goal']}", *parts])


def _heading(spec: Mapping[str, Any], name: str) -> str:
    return _CHINESE[name] if is_chinese(spec["goal"]) else name


def _by_review(criterion: Mapping[str, Any]) -> str:
    return " (proof: review)" if criterion["proof"] == "review" else ""


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _interface(spec: Mapping[str, Any]) -> str:
    shown = [each for each in spec["modules"] if each["skeleton"].strip()]
    return "\n".join(f"`{each['path']}`\n```{spec['language']}\n{each['skeleton'].strip()}\n```" for each in shown)


def _example(example: Mapping[str, str]) -> str:
    given, returns = example["given"].strip(), example["returns"]
    outcome = f"`{example['call']}` " + (returns if returns.startswith("raises ") else f"-> `{returns}`")
    if "\n" in given:
        return textwrap.indent(f"after\n```\n{given}\n```\n{outcome}", "    ").lstrip()
    return f"after `{given}`: {outcome}" if given else outcome
