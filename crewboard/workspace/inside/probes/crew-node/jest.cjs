// A reporter for jest that records what each test did.
"use strict";

const { stripVTControlCharacters } = require("node:util");
const records = require("./records.cjs");

const OUTCOMES = { passed: "passed", failed: "failed" };

function explain(printed) {
  const text = stripVTControlCharacters(printed ?? "");
  const lines = text.split("\n").filter((line) => !/^\s+at |● Test suite failed to run/.test(line));
  // Pages of general advice come before the real error in a file that does not parse.
  const said = lines.slice(lines.findIndex((line) => line.trim() === "Details:") + 1);
  return records.explain(said.join("\n").trim(), text);
}

module.exports = class Reporter {
  #anyFailed = false;
  #running = new Set();

  /** Claim this process as the runner, and return the options that jest needs for that. */
  static prepare(home) {
    records.take();
    const selecting = records.isSelecting() ? [`--filter=${__dirname}/jest-filter.cjs`, "--coverage=false"] : [];
    const [major, minor] = require(`${home}package.json`).version.split(".").map(Number);
    const canShuffle = major > 29 || (major === 29 && minor >= 5);
    if (records.order && canShuffle) selecting.push("--randomize", `--seed=${records.order}`);
    return ["--bail=0", "--passWithNoTests", ...selecting, "--reporters=default", `--reporters=${__filename}`];
  }

  onRunStart() {
    records.start("jest");
  }

  onTestFileStart(test) {
    this.#running.add(records.relative(test.path));
    records.send("running", { id: [...this.#running][0] });
  }

  onTestFileResult(test, result) {
    const file = records.relative(test.path);
    const idOf = records.numbering();
    for (const each of result.testResults) {
      const id = idOf([file, ...each.ancestorTitles, each.title]);
      const outcome = OUTCOMES[each.status] ?? "skipped";
      const message = outcome === "failed" ? explain(each.failureMessages[0]) : "";
      records.send("case", { id, outcome, message, seconds: (each.duration ?? 0) / 1000 });
    }
    if (result.testExecError) records.send("case", { id: file, outcome: "error", message: explain(result.failureMessage) });
    this.#anyFailed ||= Boolean(result.testExecError || result.numFailingTests);
    this.#running.delete(file);
    records.send("running", { id: [...this.#running][0] ?? "" });
  }

  onRunComplete() {
    records.finish(this.#anyFailed);
  }
};
