// Tells crewboard what each test did under `node --test`. It is loaded twice: as the runner's reporter, and ahead of
// each test file, where it watches for an early exit, an endless loop and disarmed assertions.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const orders = process.env.CREW_PROBE ? JSON.parse(process.env.CREW_PROBE) : null;
const { stringify } = JSON;
const { openSync, writeSync } = fs;
let record;

function send(event, facts = {}) {
  if (!orders) return;
  record ??= { file: openSync(`${orders.report}/node-${process.pid}`, "a"), hash: require("node:crypto").createHash };
  const line = stringify({ event, ...facts }).replaceAll(`${path.dirname(orders.root)}/`, "/");
  writeSync(record.file, `${record.hash("sha256").update(orders.key + line).digest("hex")} ${line}\n`);
}

function relative(file) {
  const plain = String(file).startsWith("file://") ? require("node:url").fileURLToPath(file) : String(file);
  return path.relative(orders?.root ?? ".", plain);
}

function sourceOf(file) {
  try {
    return fs.readFileSync(path.resolve(orders?.root ?? ".", file), "utf8");
  } catch {
    return "";
  }
}

/** `file:line: statement` for each step of a stack trace that is in the workspace, innermost first. */
function steps(stack) {
  return [...String(stack ?? "").matchAll(/^\s+at .*?\(?((?:file:\/\/)?\/[^()]*?):(\d+):\d+\)?$/gm)]
    .map(([, file, line]) => [relative(file), line])
    .filter(([file]) => !file.startsWith("..") && !file.includes("node_modules/"))
    .map(([file, line]) => `${file}:${line}: ${(sourceOf(file).split("\n")[line - 1] ?? "").trim()}`);
}

function explain(failure) {
  const error = failure?.cause instanceof Object ? failure.cause : failure;
  const found = steps(error?.stack);
  const what = error?.code === "ERR_TEST_FAILURE" ? error.message : `${error?.name}: ${error?.message}`;
  return [found.at(-1), what, found.length > 1 && `raised at ${found[0]}`].filter(Boolean).join("\n");
}

function crash(printed) {
  const lines = printed.split("\n").filter((line) => !/^\s+at |^Node\.js v|^node:|^\s*(throw err;|\^+)$/.test(line));
  return [steps(printed).at(-1), ...lines.filter((line) => line.trim()).slice(0, 8)].filter(Boolean).join("\n");
}

module.exports = async function* report(events) {
  send("start");
  const names = [];
  const printed = new Map();
  const seen = new Map();
  for await (const { type, data } of events) {
    if (type === "test:stdout" || type === "test:stderr") {
      const file = relative(data.file);
      if (type === "test:stderr") printed.set(file, ((printed.get(file) ?? "") + data.message).slice(-8000));
      yield data.message;
    }
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const failed = type === "test:fail";
    const file = relative(data.file ?? data.name);
    const { error, type: kind, duration_ms: milliseconds } = data.details;
    const wholeFile = data.nesting === 0 && path.resolve(data.name) === path.resolve(data.file ?? data.name);
    if (error?.failureType === "subtestsFailed" || (kind === "suite" && !failed && !data.skip)) continue;
    // Node passes a file that declares no test. It is a test only if it is a plain script of assertions.
    if (wholeFile && !failed && (!/assert[\w.]*\(/.test(sourceOf(file)) || /node:test/.test(sourceOf(file)))) continue;
    let id = wholeFile ? file : [file, ...names.slice(0, data.nesting), data.name].join("::");
    seen.set(id, (seen.get(id) ?? 0) + 1);
    if (seen.get(id) > 1) id += ` (${seen.get(id)})`;
    const skipped = "skip" in data || "todo" in data;
    const outcome = skipped ? "skipped" : !failed ? "passed" : wholeFile ? "error" : "failed";
    const message = !failed || skipped ? "" : (wholeFile && crash(printed.get(file) ?? "")) || explain(error);
    send("case", { id, outcome, message, seconds: milliseconds / 1000 });
    yield `${outcome} ${id}\n${message && `${message}\n`}`;
  }
  send("finish", { status: 0 });
};

/** Node's own time-out cannot end a loop that never yields; a script's time-out can. */
function limitEachTest() {
  const { AsyncResource } = require("node:async_hooks");
  const vm = require("node:vm");
  const { setTimeout, clearTimeout } = require("node:timers");
  const [script, context] = [new vm.Script("body()"), vm.createContext()];
  const enter = AsyncResource.prototype.runInAsyncScope;
  let patience = Math.ceil(orders.patience * 1000);
  const late = () => {
    patience = Math.min(patience, Math.max(1000, Math.ceil(orders.patience * 200)));
    return new Error("Timed out: an endless loop or wait?");
  };
  function limited(body, self, values) {
    context.body = () => Reflect.apply(body, self, values);
    let result;
    try {
      result = script.runInContext(context, { timeout: patience, displayErrors: false });
    } catch (error) {
      throw error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? late() : error;
    }
    if (!(result instanceof Promise)) return result;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(late()), patience).unref();
      result.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
  AsyncResource.prototype.runInAsyncScope = function (body, self, ...values) {
    const isTest = this.constructor.name === "Test" && body === this.fn;
    return isTest ? enter.call(this, limited, null, body, self, values) : enter.call(this, body, self, ...values);
  };
}

function disarmed() {
  const wrong = { ok: [false], throws: [() => {}], match: ["a", /b/] };
  for (const name of ["equal", "strictEqual", "deepEqual", "deepStrictEqual"]) wrong[name] = [1, 2];
  const accepts = (assert, name) => {
    try {
      assert[name](...wrong[name]);
      return true;
    } catch {
      return false;
    }
  };
  const both = [require("node:assert"), require("node:assert/strict")];
  return Object.keys(wrong).filter((name) => both.some((assert) => accepts(assert, name)));
}

if (orders && process.env.NODE_TEST_CONTEXT) {
  delete process.env.CREW_PROBE;
  const file = relative(process.argv[1]);
  let drained = process.execArgv.includes("--test-force-exit");
  send("start");
  send("running", { id: file });
  limitEachTest();
  process.once("beforeExit", () => (drained = true));
  process.on("exit", (code) => {
    if (!drained && code === 0) return;
    for (const name of disarmed()) send("tampered", { how: `assert.${name} no longer fails when it should` });
    send("finish", { status: 0 });
  });
}
