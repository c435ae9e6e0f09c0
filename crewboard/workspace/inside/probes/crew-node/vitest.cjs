// A reporter for vitest that chooses the files to run and records what each test did.
"use strict";

const records = require("./records.cjs");

const OUTCOMES = { pass: "passed", fail: "failed" };

function explain(task) {
  const error = task.result?.errors?.[0];
  if (!error) return "";
  const values = error.showDiff === false || !error.diff ? "" : `\n${error.diff}`;
  return records.explain(`${error.name ?? "Error"}: ${error.message}${values}`, error.stack);
}

/** Yield each test below a suite. One that a hook kept from running has that hook's error. */
function* casesIn(suite, names, idOf, inherited) {
  const broken = explain(suite) || inherited;
  for (const task of suite.tasks) {
    if (task.tasks) {
      yield* casesIn(task, [...names, task.name], idOf, broken);
      continue;
    }
    const held = broken && task.result?.state !== "fail";
    const outcome = held ? "error" : (OUTCOMES[task.result?.state] ?? "skipped");
    const message = held ? broken : outcome === "failed" ? explain(task) : "";
    yield { id: idOf([...names, task.name]), outcome, message, seconds: (task.result?.duration ?? 0) / 1000 };
  }
  if (explain(suite) && !suite.tasks.length) yield { id: names.join("::"), outcome: "error", message: broken };
}

module.exports = class Reporter {
  #vitest;
  #running = new Set();
  #finished = false;
  #anyFailed = false;

  /** Claim this process as the runner, and return the options that vitest needs for that. */
  static prepare() {
    records.take();
    // vitest evaluates a reporter's file afresh, and by then the key has left the environment.
    process[Symbol.for("crewboard.reporter")] = Reporter;
    return ["--run", "--passWithNoTests", "--reporter=default", `--reporter=${__dirname}/vitest-reporter.mjs`];
  }

  onInit(vitest) {
    this.#vitest = vitest;
    records.start("vitest");
    for (const { config } of [vitest, ...vitest.projects]) {
      config.bail = 0;
      if (records.order) Object.assign(config.sequence, { shuffle: true, seed: records.order });
    }
    if (!records.isSelecting()) return;
    // A part of the suite cannot reach the coverage that the project asks of the whole.
    vitest.config.coverage.thresholds = undefined;
    for (const project of vitest.projects) {
      const glob = project.globTestFiles.bind(project);
      project.globTestFiles = async (...values) => {
        const found = await glob(...values);
        if (Array.isArray(found)) return found.filter(records.wants); // As in version 1.
        return Object.fromEntries(Object.entries(found).map(([kind, files]) => [kind, files.filter(records.wants)]));
      };
    }
  }

  onTestModuleQueued(module) {
    this.#running.add(records.relative(module.moduleId));
    records.send("running", { id: [...this.#running][0] });
  }

  onTestModuleEnd(module) {
    this.#record(module.task);
    this.#running.delete(records.relative(module.moduleId));
    records.send("running", { id: [...this.#running][0] ?? "" });
  }

  onTestRunEnd() {
    if (this.#finished) return;
    this.#finished = true;
    for (const file of this.#vitest.state.getFiles()) this.#record(file);
    records.finish(this.#anyFailed && !this.#vitest.state.getUnhandledErrors().length);
  }

  /** Versions before 3 call only this. */
  onFinished() {
    this.onTestRunEnd();
  }

  #record(file) {
    for (const each of casesIn(file, [records.relative(file.filepath)], records.numbering(), "")) {
      this.#anyFailed ||= each.outcome === "failed" || each.outcome === "error";
      records.send("case", each);
    }
  }
};
