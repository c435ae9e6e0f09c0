// The channel from a probe to crewboard. Each record is signed with a key that comes from the environment.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const settings = process.env.CREW_PROBE ? JSON.parse(process.env.CREW_PROBE) : null;
const { stringify } = JSON;
const { openSync, writeSync } = fs;
let channel;

function send(event, facts = {}) {
  if (!settings) return;
  channel ??= { file: openSync(`${settings.report}/records`, "a"), hash: require("node:crypto").createHash };
  const line = stringify({ event, process: process.pid, ...facts }).replaceAll(`${path.dirname(settings.root)}/`, "/");
  writeSync(channel.file, `${channel.hash("sha256").update(settings.key + line).digest("hex")} ${line}\n`);
}

/** Keep the key from the tests, and from any runner that they start. */
function take() {
  delete process.env.CREW_PROBE;
}

function start(runner) {
  send("start", { runner, folder: relative(process.cwd()) });
}

/** End the record. If tests explain a failure, exit with 0, so that the rest of the command goes on. */
function finish(explained) {
  send("finish");
  if (!explained) return;
  // A runner may set its exit code in a later listener for "exit", so this has to come after them all.
  const emit = process.emit;
  process.emit = function (event, ...values) {
    const heard = emit.call(this, event, ...values);
    if (event === "exit") process.exitCode = 0;
    return heard;
  };
}

/** Make a function that gives each test its id. Namesakes are numbered from the second on. */
function numbering() {
  const seen = new Map();
  return (parts) => {
    const id = parts.join("::");
    seen.set(id, (seen.get(id) ?? 0) + 1);
    return seen.get(id) > 1 ? `${id} (${seen.get(id)})` : id;
  };
}

function isSelecting() {
  return Boolean(settings?.targets.length);
}

/** Tell whether a file is a target, holds one or lies in one. */
function wants(file) {
  const own = `${relative(file)}/`;
  return !isSelecting() || settings.targets.some((target) => own.startsWith(`${target.split("::")[0]}/`));
}

function relative(file) {
  const plain = String(file).startsWith("file://") ? require("node:url").fileURLToPath(file) : String(file);
  return path.relative(settings?.root ?? ".", plain);
}

function sourceOf(file) {
  try {
    return fs.readFileSync(path.resolve(settings?.root ?? ".", file), "utf8");
  } catch {
    return "";
  }
}

/** Give `file:line: statement` for each step of a stack trace that is in the workspace, innermost first. */
function steps(stack) {
  return [...String(stack ?? "").matchAll(/^\s+at .*?\(?((?:file:\/\/)?\/[^()]*?):(\d+):\d+\)?$/gm)]
    .map(([, file, line]) => [relative(file), line])
    .filter(([file]) => !file.startsWith("..") && !file.includes("node_modules/"))
    .map(([file, line]) => `${file}:${line}: ${(sourceOf(file).split("\n")[line - 1] ?? "").trim()}`);
}

/** Give the test's failing line, what went wrong, and where it was raised. */
function explain(what, stack) {
  const found = steps(stack);
  return [found.at(-1), what, found.length > 1 && `raised at ${found[0]}`].filter(Boolean).join("\n");
}

module.exports = {
  active: Boolean(settings),
  patience: settings?.patience,
  order: settings?.order ?? 0,
  ...{ explain, finish, isSelecting, numbering, relative, send, sourceOf, start, steps, take, wants },
};
