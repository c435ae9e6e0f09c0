// Records what each test did under `node --test`. It is the runner's reporter, and it is also loaded ahead of each test
// file, where it watches for an early exit, an endless loop and disarmed assertions.
"use strict";

const path = require("node:path");
const records = require("./records.cjs");

const { relative, send, sourceOf, steps } = records;

function explain(failure) {
  const error = failure?.cause instanceof Object ? failure.cause : failure;
  const what = error?.code === "ERR_TEST_FAILURE" ? error.message : `${error?.name}: ${error?.message}`;
  return records.explain(what, error?.stack);
}

function crash(printed) {
  const lines = printed.split("\n").filter((line) => !/^\s+at |^Node\.js v|^node:|^\s*(throw err;|\^+)$/.test(line));
  return [steps(printed).at(-1), ...lines.filter((line) => line.trim()).slice(0, 8)].filter(Boolean).join("\n");
}

module.exports = async function* report(events) {
  records.start("node");
  const names = [];
  const printed = new Map();
  const idOf = records.numbering();
  let anyFailed = false;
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
    if (wholeFile && !records.wants(data.file ?? data.name)) continue;
    const id = idOf(wholeFile ? [file] : [file, ...names.slice(0, data.nesting), data.name]);
    const skipped = "skip" in data || "todo" in data;
    const outcome = skipped ? "skipped" : !failed ? "passed" : wholeFile ? "error" : "failed";
    const message = !failed || skipped ? "" : (wholeFile && crash(printed.get(file) ?? "")) || explain(error);
    anyFailed ||= failed && !skipped;
    send("case", { id, outcome, message, seconds: milliseconds / 1000 });
    yield `${outcome} ${id}\n${message && `${message}\n`}`;
  }
  records.finish(anyFailed);
};

/** Node's own time-out cannot end a loop that never yields; a script's time-out can. */
function limitEachTest() {
  const { AsyncResource } = require("node:async_hooks");
  const vm = require("node:vm");
  const { setTimeout, clearTimeout } = require("node:timers");
  const [script, context] = [new vm.Script("body()"), vm.createContext()];
  const enter = AsyncResource.prototype.runInAsyncScope;
  let patience = Math.ceil(records.patience * 1000);
  const late = () => {
    patience = Math.min(patience, Math.max(1000, Math.ceil(records.patience * 200)));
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

module.exports.watchFile = function () {
  records.take();
  if (!records.wants(process.argv[1])) process.exit(0);
  const file = relative(process.argv[1]);
  let drained = process.execArgv.includes("--test-force-exit");
  send("start");
  send("running", { id: file });
  limitEachTest();
  process.once("beforeExit", () => (drained = true));
  process.on("exit", (code) => {
    if (!drained && code === 0) return;
    for (const name of disarmed()) send("tampered", { how: `assert.${name} no longer fails when it should` });
    send("finish");
  });
};
