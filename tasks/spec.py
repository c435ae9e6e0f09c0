"""The spec: enough for two parties who never see each other's work to meet."""

import re
import sys
from pathlib import PurePosixPath
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationInfo, computed_field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from crewboard import Context

from ._commands import settle_commands, settle_packages, with_those_installed
from ._files import original, original_paths
from ._language import choices, choose_language, is_chinese, language_of, shares_a_word
from ._new_project_brief import for_product
from ._spec_text import render_spec
from ._work_items import by_part, is_for_the_tester, overrides_by_part, work_items
from .python._source import module_name, parse
from .small import _openings, _prototype


class _Example(BaseModel):
    given: str = Field("", description="Set-up, in brief: examples are read, not run")
    call: str = Field(min_length=1)
    returns: str = Field(min_length=1, description='An expression, or "raises SomeError"')

    @field_validator("returns", mode="before")
    @classmethod
    def _as_source(cls, value: Any) -> str:
        return value if isinstance(value, str) and value else repr(value)


class _Criterion(BaseModel):
    id: str = Field("", description="C1, C2, ...")
    text: str = Field(min_length=1)
    proof: Literal["test", "review"] = Field("test", description="review: only for what no test can show")
    examples: list[_Example] = []
    module: str = Field("", description="The path of its module, if there are several parts")

    @model_validator(mode="before")
    @classmethod
    def _may_be_only_text(cls, data: Any) -> Any:
        return {"text": data} if isinstance(data, str) else data


class _Module(BaseModel):
    path: str
    skeleton: str = Field(
        "",
        description="Its public interface as source: types, docstrings, bodies left as `...` (or a throw). "
        "For an existing file, only what is new or changes",
    )
    part: str = Field(
        "", description="For a request of several modules: its work item. Each is built, tested and reviewed apart"
    )
    needs: list[str] = Field([], description="Paths of the earlier modules that it imports")


class _Commands(BaseModel):
    setup: str = ""
    test: str = ""
    lint: SkipJsonSchema[str] = ""
    start: str = ""

    @field_validator("*", mode="before")
    @classmethod
    def _may_be_null(cls, value: Any) -> Any:
        return "" if value is None else value


class Spec(BaseModel):
    goal: str = Field(min_length=1)
    kind: Literal["feature", "fix", "refactor", "tests", "docs"] = Field(
        "feature", description="docs: also configuration"
    )
    constraints: list[str] = Field([], description="What the request demands or forbids")
    assumptions: list[str] = []
    language: str = "python"
    commands: _Commands = Field(default_factory=_Commands, description="Only for a new project")
    packages: list[str] = Field([], description="Third-party ones, only if the standard library will not do")
    files: list[str] = Field(
        [], description="Files of any kind to write, change or delete, without tests. For kind tests: the code to test"
    )
    modules: list[_Module] = Field([], description="Only for new names on which the developer and tester must agree")
    criteria: list[_Criterion] = Field(description="Acceptance criteria, concrete enough to test")
    overrides: list[str] = Field([], description="Existing tests that this request makes wrong, as file::name")
    conflict: str = Field(
        "", description="Only if the request contradicts itself or cannot be built: why, with both readings"
    )
    lacks_a_toolchain: SkipJsonSchema[bool] = False

    _parts: list[dict[str, Any]] = []

    @classmethod
    def from_plain(cls, reply: str, context: Context) -> dict[str, Any]:
        """Read a spec from a sketch of the program, because a tiny model cannot write one as JSON."""
        return _prototype.read(reply, context)

    @classmethod
    def plain_start(cls, context: Context) -> tuple[str, str]:
        """Begin a tiny model's sketch for it, and give the grammar of the rest."""
        return _openings.sketch_start(context.request)

    @classmethod
    def guidance(cls, context: Context) -> str:
        return "" if context.project.is_repository else for_product(context)

    @model_validator(mode="before")
    @classmethod
    def _a_conflict_needs_no_plan(cls, data: Any) -> Any:
        refused = isinstance(data, dict) and data.get("conflict")
        return {"criteria": [], **data} if refused else data

    @model_validator(mode="after")
    def _is_workable(self, info: ValidationInfo) -> Self:
        for number, criterion in enumerate(self.criteria, 1):
            criterion.id = f"C{number}"
        context: Context | None = info.context
        if context is None or self.conflict:
            return self
        if not self.criteria:
            raise ValueError("give at least one criterion")
        self.files = list(dict.fromkeys(map(_plain_path, self.files)))
        if (toolchain := self._toolchain(context)) is None:
            titles = " or ".join(each.title for each in choices(context))
            self.conflict = f"It needs {self.language}, and this run can test only {titles}."
            self.lacks_a_toolchain = True
            return self
        if not original_paths(context) and self.kind != "docs":
            self.kind = "feature"
        # Tests that are the given change were written without these criteria, so only a reader can tie them together.
        for criterion in self.criteria if self.kind == "docs" or (context.given and self.kind == "tests") else ():
            criterion.proof = "review"
        self.language = toolchain.name
        if context.given:
            self.packages = []  # The change is judged with what the project has.
        self._settle_stack(context, toolchain)
        for module in self.modules:
            _check_module(module, context, self.kind, toolchain)
        if toolchain.test_attributes or context.given or not overrides_by_part(self.model_dump(), context):
            # Parts could not share a file that holds both code and tests, or earlier tests that must change.
            for module in self.modules:
                module.part = ""
        self._parts = work_items(self.model_dump(), context, toolchain)
        self._check_plan()
        self._check_against(context.request)
        return self

    def _toolchain(self, context: Context) -> Any | None:
        if context.project.is_repository and context.project.test:
            return language_of(context)
        said = self.language if "language" in self.model_fields_set else ""
        return choose_language(context, said, [*(each.path for each in self.modules), *self.files])

    def _settle_stack(self, context: Context, toolchain: Any) -> None:
        if context.project.is_repository:
            self.commands = _Commands()
            return
        given = self.commands.model_dump()
        if not (original_paths(context) and toolchain == context.project.toolchain):
            self.packages = settle_packages(toolchain, self.packages, given)
        else:
            given["test"] = given["test"] or context.project.test or ""
            self.packages = with_those_installed(self.packages, given["setup"])
        self.commands = _Commands(**settle_commands(toolchain, [*self.packages, *context.project.packages], given))

    def _check_plan(self) -> None:
        paths = [module.path for module in self.modules]
        if len(set(paths)) < len(paths):
            raise ValueError("two modules have the same path")
        parts = list(by_part([module.model_dump() for module in self.modules]))
        if len(parts) < 2:
            return
        if stray := [criterion.id for criterion in self.criteria if criterion.module not in paths]:
            raise ValueError(f"with several parts, each criterion needs its `module`; not so: {', '.join(stray)}")
        for index, part in enumerate(self.parts):
            if not part["criteria"]:
                raise ValueError(f"the part {part['name']} has no criterion")
            if later := set(part["needs"]) - set(parts[:index]):
                raise ValueError(f"{part['name']} needs {min(later)}, so list that part's modules before its own")

    def _check_against(self, request: str) -> None:
        if is_chinese(request) and not is_chinese(self.goal):
            raise ValueError("write the goal, assumptions and criteria in Chinese, as the request is")
        said = [
            self.goal,
            *self.files,
            *(each.text for each in self.criteria),
            *(each.path + each.skeleton for each in self.modules),
        ]
        if not shares_a_word(request, " ".join([*said, *self.constraints, *self.assumptions])):
            raise ValueError(f"this is the spec of something else. The request is: {request[:200]}")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def parts(self) -> list[dict[str, Any]]:
        return self._parts

    def render(self) -> str:
        return render_spec(self.model_dump())


def _plain_path(written: str) -> str:
    path = written.strip().removeprefix("./")
    if not path or re.search(r"^[/~]|^\w:|[\\\x00-\x1f]", path) or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{written!r} is not a plain relative path")
    return path


def _check_module(module: _Module, context: Context, kind: str, toolchain: Any) -> None:
    module.path = _plain_path(module.path)
    if kind != "tests" and is_for_the_tester(module.path, context):
        raise ValueError(f"{module.path} is a test file: list only the code")
    # A project in any language may have a page, with its scripts.
    others = tuple(
        ending for each in context.toolchains.values() if each.name != "javascript" for ending in each.extensions
    )
    if not original_paths(context) and module.path.endswith(others) and not module.path.endswith(toolchain.extensions):
        raise ValueError(f"{module.path} is not a {toolchain.title} file")
    if not module.path.endswith(".py"):
        return
    if fenced := re.fullmatch(r"\s*```\w*\n(.*)```\s*", module.skeleton, re.DOTALL):
        module.skeleton = fenced[1]
    if original(context, module.path) is None and not (context.project.is_repository and "/" in module.path):
        top, *rest = module_name(module.path).split(".")
        if top in sys.stdlib_module_names or not all(map(str.isidentifier, (top, *rest))):
            raise ValueError(f"{module.path} could not be imported, or would hide a standard module: rename it")
    try:
        parse(module.skeleton)
    except SyntaxError as error:
        raise ValueError(f"the skeleton of {module.path} does not parse: {error.msg} (line {error.lineno})") from None
