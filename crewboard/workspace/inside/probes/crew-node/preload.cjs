// Loaded ahead of every Node.js program of a test command. It finds out whether the program is a runner or a linter.
"use strict";

/** Return the folder and the name of the package that the running script belongs to. */
function program() {
  try {
    const file = require("node:fs").realpathSync(process.argv[1]);
    return /.*\/node_modules\/(?:@[^/]+\/)?([^/]+)\//.exec(file) ?? [];
  } catch {
    return []; // There is no script, as with `node --eval`.
  }
}

/** Replace the options that match `unwanted`, with a number that follows one, by those in `added`. */
function changeOptions(unwanted, added) {
  const { argv } = process;
  const kept = argv.filter((word, at) => !unwanted.test(word) && !(/^\d+$/.test(word) && unwanted.test(argv[at - 1])));
  const end = kept.includes("--") ? kept.indexOf("--") : kept.length;
  argv.splice(0, Infinity, ...kept.slice(0, end), ...added, ...kept.slice(end));
}

if (process.env.CREW_PROBE && require("node:worker_threads").isMainThread) {
  const [home, name] = program();
  if (process.env.NODE_TEST_CONTEXT) {
    require("./node-test.cjs").watchFile();
  } else if (process.env.CREW_SKIP?.includes(`|${name}|`)) {
    process.exit(0);
  } else if (name === "jest" || name === "jest-cli") {
    changeOptions(/^(-b|--bail|--watch|--watchAll)(=|$)/, require("./jest.cjs").prepare(home));
  } else if (name === "vitest") {
    changeOptions(/^(--bail|--watch|-w|--run|--passWithNoTests)(=|$)/, require("./vitest.cjs").prepare());
  } else if (name === "mocha") {
    require("./mocha.cjs").watch(home);
  }
}
