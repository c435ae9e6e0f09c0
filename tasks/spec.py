"""The spec: enough for two parties who never see each other's work to meet."""

import re
import sys
from pathlib import PurePosixPath
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationInfo, computed_field, field_validator, model_validator

from crewboard import Context

from . import _prototype
from ._language import is_another, is_chinese, language_of, shares_a_word
from ._openings import code_start, test_start, to_write
from ._python import module_name, original, parse
from ._spec_text import render_spec

_TEST_PATTERNS = ["tests/**", "test/**", "test_*.py", "*_test.py", "conftest.py", "*.test.js", "*.spec.js"]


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
    examples: list[_Example]
    module: str = Field("", description="The path of its module, if there are several parts")


class _Module(BaseModel):
    path: str
    skeleton: str = Field(
        description="Its public interface as source: types, docstrings, bodies left as `...` (or a throw). "
        "For an existing file, only what is new or changes"
    )
    part: str = Field(
        "", description="For a request of several modules: its work item. Each is built, tested and reviewed apart"
    )
    needs: list[str] = Field([], description="Paths of the earlier modules that it imports")


class Spec(BaseModel):
    goal: str = Field(min_length=1)
    constraints: list[str] = Field([], description="What the request demands or forbids")
    assumptions: list[str] = []
    language: str = "python"
    packages: list[str] = Field([], description="Third-party ones, only if the standard library will not do")
    modules: list[_Module] = Field(description="The source files to write or change, without tests")
    criteria: list[_Criterion] = Field(description="Acceptance criteria, each with a concrete example")
    overrides: list[str] = Field([], description="Ids of existing tests that this request makes wrong")
    conflict: str = Field("", description="Only if the request contradicts itself or cannot be built: why")

    _guidance: str = ""
    _request: str = ""
    _test_file: str = "tests/test_{name}.py"

    @classmethod
    def from_plain(cls, reply: str, context: Context) -> dict[str, Any]:
        """A tiny model cannot write a spec as JSON, but it can sketch a program, and that says as much."""
        return _prototype.read(reply, context)

    @model_validator(mode="before")
    @classmethod
    def _a_conflict_needs_no_plan(cls, data: Any) -> Any:
        refused = isinstance(data, dict) and data.get("conflict")
        return {"modules": [], "criteria": [], **data} if refused else data

    @model_validator(mode="after")
    def _is_workable(self, info: ValidationInfo) -> Self:
        for number, criterion in enumerate(self.criteria, 1):
            criterion.id = f"C{number}"
        context: Context | None = info.context
        if context is None or self.conflict:
            return self
        if not self.modules or not self.criteria:
            raise ValueError("give at least one module and one criterion")
        toolchain = language_of(context)
        if "language" in self.model_fields_set and is_another(self.language, toolchain):
            self.conflict = f"It needs {self.language}, and this run can test only {toolchain.title}."
            return self
        self.language, self._guidance, self._test_file = toolchain.name, toolchain.guidance, toolchain.test_file
        for module in self.modules:
            _check_module(module, context)
        self._request = context.request
        self._check_plan()
        self._check_against(context.request)
        return self

    def _check_plan(self) -> None:
        paths = [module.path for module in self.modules]
        if len(set(paths)) < len(paths):
            raise ValueError("two modules have the same path")
        parts = list(self._modules_by_part())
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
        if not any(criterion.examples for criterion in self.criteria) and not _prototype.stub_in(request):
            raise ValueError("give the criteria concrete examples")
        if is_chinese(request) and not is_chinese(self.goal):
            raise ValueError("write the goal, assumptions and criteria in Chinese, as the request is")
        said = [
            self.goal,
            *(each.text for each in self.criteria),
            *(each.path + each.skeleton for each in self.modules),
        ]
        if not shares_a_word(request, " ".join([*said, *self.constraints, *self.assumptions])):
            raise ValueError(f"this is the spec of something else. The request is: {request[:200]}")

    def _modules_by_part(self) -> dict[str, list[_Module]]:
        grouped: dict[str, list[_Module]] = {}
        for module in self.modules:
            grouped.setdefault(re.sub(r"\W+", "_", module.part).strip("_") or "main", []).append(module)
        return grouped

    @computed_field  # type: ignore[prop-decorator]
    @property
    def parts(self) -> list[dict[str, Any]]:
        """The work items, with all that their briefs fill in. Each goes through dev, test and review by itself."""
        grouped = self._modules_by_part()
        owner = {module.path: name for name, modules in grouped.items() for module in modules}
        parts = []
        for name, modules in grouped.items():
            paths, alone = [module.path for module in modules], len(grouped) == 1
            stems = [PurePosixPath(path.removesuffix("/__init__.py")).stem for path in paths] if alone else [name]
            test_files = [self._test_file.replace("{name}", stem) for stem in dict.fromkeys(stems)]
            criteria = [each.id for each in self.criteria if alone or each.module in paths]
            parts.append({
                "name": name,
                "needs": sorted({owner.get(path, name) for each in modules for path in each.needs} - {name}),
                "code": [*(f"/{path}" for path in paths), *["**"] * alone],
                "tests": [*(f"/{path}" for path in test_files), *_TEST_PATTERNS * alone],
                "paths": ", ".join(paths),
                "test_file": ", ".join(test_files),
                "criteria": ", ".join(criteria),
                "guidance": self._guidance,
                "code_start": code_start(self._request) if len(self.modules) == 1 else "",
                "test_start": test_start(modules[0].path, modules[0].skeleton, self._request),
                "names": ", ".join(name for module in modules for name in to_write(module.skeleton)),
            })  # fmt: skip
        return parts

    def render(self) -> str:
        return render_spec(self.model_dump())


def _check_module(module: _Module, context: Context) -> None:
    module.path = module.path.strip().removeprefix("./")
    path, toolchain = PurePosixPath(module.path), language_of(context)
    existing = module.path in context.paths()
    if not existing and (path.is_absolute() or not re.fullmatch(r"(\w[\w.-]*/)*\w[\w.-]*", module.path)):
        raise ValueError(f"{module.path!r} is not a plain relative path")
    if toolchain.is_test(module.path) or path.parts[0] in ("tests", "test"):
        raise ValueError(f"{module.path} is a test file: list only the code")
    if not existing and path.suffix not in toolchain.extensions:
        raise ValueError(f"{module.path} is not a {toolchain.title} file")
    if path.suffix != ".py":
        return
    if fenced := re.fullmatch(r"\s*```\w*\n(.*)```\s*", module.skeleton, re.DOTALL):
        module.skeleton = fenced[1]
    if original(context, module.path) is None:
        top, *rest = module_name(module.path).split(".")
        if top in sys.stdlib_module_names or not all(map(str.isidentifier, (top, *rest))):
            raise ValueError(f"{module.path} could not be imported, or would hide a standard module: rename it")
    try:
        parse(module.skeleton)
    except SyntaxError as error:
        raise ValueError(f"the skeleton of {module.path} does not parse: {error.msg} (line {error.lineno})") from None
