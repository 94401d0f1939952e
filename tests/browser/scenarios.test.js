// The one runner for tests/scenarios: natively through `check`, and in wasm through `Feed`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { NOON, binary, root } from "./harness.js";
import { inBrowser } from "./page.js";

const TIME_KEYS = ["time", "completeUntil", "observedAt", "from", "to", "readyAt"];
const at = (seconds) => NOON + Math.round(seconds * 1000);
const parse = (json) =>
  JSON.parse(json, (key, value) => (TIME_KEYS.includes(key) && value !== null ? at(value) : value));
const open = inBrowser();

function compile(lines) {
  const scenario = { config: {}, messages: [], checks: [] };
  const send = (id, time, value, received) =>
    scenario.messages.push({ source: id.split("/")[0], channel: id.split("/")[1], time, value, received });
  for (const line of lines) {
    const [word, first, verb, ...rest] = line.split(" ");
    if (word === "config") scenario.config = { window: "1m", ...JSON.parse(line.slice(7)) };
    else if (word === "stream") {
      const [from, to] = verb.split("..").map(Number);
      for (let second = from; second <= to; second += Number(rest[0] ?? 1)) send(first, at(second), 20, at(second));
    } else if (verb !== "send") scenario.checks.push({ now: at(first), verb, rest, line });
    else if (rest[0].startsWith("{")) scenario.messages.push({ ...parse(rest.join(" ")), received: at(first) });
    else
      for (const pair of rest.slice(1))
        send(rest[0], at(pair.split("=")[0]), JSON.parse(pair.split("=")[1]), at(first));
  }
  scenario.messages.sort((one, other) => one.received - other.received);
  return scenario;
}

/** `actual`, cut down to the keys that `expected` has. */
function within(actual, expected) {
  if (Array.isArray(actual)) return actual.map((item, index) => within(item, expected[index] ?? item));
  if (!actual || !expected || typeof actual !== "object") return actual;
  return Object.fromEntries(Object.keys(expected).map((key) => [key, within(actual[key], expected[key])]));
}

function verify({ verb, rest, line }, { report, events }) {
  const spell = (event) => `${event.type}:${event.channel ?? (event.start - NOON) / 1000}@${(event.at - NOON) / 1000}`;
  if (verb === "events") return events && assert.deepEqual(events.map(spell), rest, line);
  const found = report[`${verb}s`].find((row) => (verb === "window" ? row.start === at(rest[0]) : row.id === rest[0]));
  const expected = parse(rest.slice(1).join(" "));
  assert.deepEqual(within(found, expected), expected, `${line}\n${JSON.stringify(found)}`);
}

function natively({ config, messages }, now) {
  const input = [{ type: "config", config }, ...messages].map((message) => JSON.stringify(message)).join("\n");
  const check = (flag) => execFileSync(binary, ["check", "--now", String(now), flag], { input, encoding: "utf8" });
  return { report: JSON.parse(check("--json")), events: check("--events").split("\n").filter(Boolean).map(JSON.parse) };
}

async function inWasm({ config, messages, checks }) {
  let now = messages[0].received;
  const feed = await Feed.create({ config, now: () => now });
  const events = [];
  for (const type of ["ready", "overdue", "unknown", "corrected", "revoked", "stale", "live"])
    feed.addEventListener(type, (event) => events.push(event.detail));
  const seen = checks.map((check) => {
    while (messages[0]?.received <= check.now) {
      now = messages[0].received;
      feed.push(messages.splice(0, messages.findLastIndex((message) => message.received === now) + 1));
    }
    now = check.now;
    return { report: feed.report(), events: [...events] };
  });
  return seen.map((outcome, index) => ({ ...outcome, recalled: feed.report({ knownAt: checks[index].now }) }));
}

const folder = join(root, "tests/scenarios");
for (const file of readdirSync(folder).filter((name) => name.endsWith(".txt"))) {
  for (const text of readFileSync(join(folder, file), "utf8")
    .split(/^scenario /m)
    .slice(1)) {
    const [name, ...lines] = text.trim().split("\n");
    test(`${file}: ${name}`, async (t) => {
      const scenario = compile(lines);
      const { page } = await open(t);
      const outcomes = await page.evaluate(inWasm, scenario);
      scenario.checks.forEach((check, index) => {
        const native = natively(scenario, check.now);
        for (const outcome of [native, outcomes[index], { report: outcomes[index].recalled }]) verify(check, outcome);
        assert.deepEqual(outcomes[index].report, native.report, check.line);
      });
    });
  }
}
