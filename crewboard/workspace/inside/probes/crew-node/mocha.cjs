// Records what each of mocha's tests did. The project's own reporter is left as it is.
"use strict";

const records = require("./records.cjs");

const explain = (error) => records.explain(String(error), error?.stack);

function reverse(suite) {
  suite.tests.reverse();
  suite.suites.reverse().forEach(reverse);
}

/** Wrap the class that mocha's command is about to use. That may be in a second process, which it starts itself. */
function watch(home) {
  const { prototype } = require(home);
  const { loadFilesAsync, run } = prototype;
  const idOf = records.numbering();
  const ids = new WeakMap();
  let started = false;
  let anyFailed = false;

  function begin(mocha) {
    if (started) return;
    started = true;
    records.take();
    records.start("mocha");
    mocha.suite.bail(false);
    mocha.fullTrace(); // It would otherwise make the paths in a stack trace relative.
    mocha.files = mocha.files.filter(records.wants);
  }

  function id(test) {
    if (!ids.has(test)) ids.set(test, idOf([records.relative(test.file ?? ""), ...test.titlePath()]));
    return ids.get(test);
  }

  function record(name, outcome, error, milliseconds = 0) {
    anyFailed ||= Boolean(error);
    records.send("case", { id: name, outcome, message: error ? explain(error) : "", seconds: milliseconds / 1000 });
  }

  // One at a time, so that a file which does not load hides no other.
  prototype.loadFilesAsync = async function (...options) {
    begin(this);
    const { files } = this;
    for (const file of files) {
      this.files = [file];
      await loadFilesAsync.apply(this, options).catch((error) => record(records.relative(file), "error", error));
    }
    this.files = files;
  };

  prototype.run = function (...options) {
    begin(this);
    if (records.order) {
      this.suite.eachTest(id); // Namesakes are numbered in the usual order.
      reverse(this.suite);
    }
    return run
      .apply(this, options)
      .on("test", (test) => records.send("running", { id: id(test) }))
      .on("pass", (test) => record(id(test), "passed", null, test.duration))
      .on("pending", (test) => record(id(test), "skipped"))
      .on("fail", (test, error) => record(id(test), test.type === "hook" ? "error" : "failed", error, test.duration))
      .once("end", () => records.finish(anyFailed));
  };
}

module.exports = { watch };
