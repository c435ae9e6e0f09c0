// Narrows the files that jest has found to the targets.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const records = require("./records.cjs");

module.exports = (files) => {
  const manifest = path.join(fs.realpathSync(process.argv[1]), "../../package.json");
  const wanted = files.filter(records.wants);
  // Before version 30, jest takes an object for each file.
  return { filtered: parseInt(require(manifest).version) < 30 ? wanted.map((test) => ({ test })) : wanted };
};
