"""Running the request's examples on JavaScript code."""

import ast
import json
from collections.abc import Collection, Sequence
from contextlib import suppress

from crewboard import Context

from .._files import is_test_file, text_of, visible_tasks
from ..python._examples import Example
from ._example_runs import ExampleRun
from ._syntax import defined_names

_SCRIPTS = (".js", ".cjs", ".mjs")
# It prints, for each example whose function it can load, what went wrong or else nothing.
_RUN = """
const { inspect, isDeepStrictEqual } = require("node:util");
(async () => {
  const results = {};
  for (const { text, path, name, given, wanted, throws } of JSON.parse(process.argv[1])) {
    const loaded = await import(require("node:url").pathToFileURL(path)).catch(() => ({}));
    const found = [loaded[name], loaded.default?.[name], loaded.default?.name === name && loaded.default];
    const call = found.find((each) => typeof each === "function");
    if (!call) continue;
    try {
      const got = await call(...given);
      const isClose = typeof got === "number" && !Number.isInteger(wanted) && Math.abs(got / wanted - 1) < 1e-6;
      const holds = !throws && (isClose || got === wanted || isDeepStrictEqual(got ?? null, wanted));
      results[text] = holds ? "" : `${text}\\nIt gave ${inspect(got)}`;
    } catch (error) {
      const kinds = ["Error", error?.name, error?.constructor?.name];
      results[text] = kinds.includes(throws) ? "" : `${text}\\nIt threw ${error}`;
    }
  }
  process.stdout.write(`\\n${JSON.stringify(results)}\\n`, () => process.exit());
})();
"""


def run_node_examples(context: Context, examples: Sequence[Example]) -> ExampleRun | None:
    """Run the examples in Node.js, or return None if none is of a function that the task's scripts export."""
    paths = [
        path for path in context.paths(context.task) if path.endswith(_SCRIPTS) and not is_test_file(context, path)
    ]
    homes = {name: path for path in paths for name in defined_names("javascript", text_of(context, path) or "")}
    wanted = [call for each in examples if each.function in homes and (call := _as_json(each, homes[each.function]))]

    def run(without: Collection[str] = ()) -> dict[str, str]:
        ran = context.run(["node", "-e", _RUN, f"[{','.join(wanted)}]"], without=without)
        with suppress(ValueError, IndexError):
            return dict(json.loads(ran.output.splitlines()[-1]))
        return {}

    if not wanted or not (results := run()):
        return None
    failures = {text: message for text, message in results.items() if message}
    return ExampleRun(
        {each.function for each in examples if str(each) in results},
        failures,
        f"{len(results) - len(failures)} of {len(results)} examples hold",
        examples={str(each): each for each in examples},
        holding_before=lambda: (
            {text for text, message in run(visible_tasks(context)).items() if not message} & {*failures}
        ),
    )


def _as_json(example: Example, path: str) -> str:
    """Encode an example for the script, or return "" if JavaScript cannot express it, as with a set or a keyword."""
    call = ast.parse(example.call, mode="eval").body
    if not isinstance(call, ast.Call) or call.keywords or not example.call.startswith(example.function):
        return ""
    result = {"throws": example.raises} if example.raises else {"wanted": ast.literal_eval(example.expected)}
    fields = {
        "text": str(example),
        "path": path,
        "name": example.function,
        "given": list(map(ast.literal_eval, call.args)),
    }
    with suppress(TypeError, ValueError):
        return json.dumps(fields | result, allow_nan=False)
    return ""
