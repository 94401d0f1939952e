// The TypeScript types are written by hand, so real output from the Rust types is compiled against them.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "./harness.js";
import { inBrowser } from "./page.js";

const open = inBrowser();

async function samples() {
  const feed = await feedOf(
    { window: "10s", debounce: "1s", allowance: "0s", required: ["a"], sources: { b: { interval: "1s" } } },
    0,
  );
  const events = [];
  for (const type of ["ready", "overdue", "corrected", "revoked", "stale", "live"])
    feed.addEventListener(type, ({ detail }) => events.push(detail));
  const send = (now, message) => ((globalThis.clock = at(now)), feed.push(message));
  for (const second of [...count(0, 40), ...count(70, 400, 5)])
    send(second, { source: "a", channel: "x", value: second });
  send(401, [
    { source: "a", channel: "x", time: at(1), value: 9 },
    { source: "b", time: at(1), value: true },
    { source: "b", time: at(2), quality: "BadSensorFailure" },
    "junk",
  ]);
  send(
    402,
    count(10, 19).map((second) => ({ source: "a", channel: "x", time: at(second), value: null, revision: 1 })),
  );
  send(403, { source: "a", channel: "x", time: at(50), value: 1 });

  // The parser lists the keys of a table when it meets one that is like none of them.
  const keys = async (wrap) =>
    (await Feed.create({ config: wrap({ "?": 1 }) }).catch((error) => error.message))
      .match(/The keys here are (.*)/)[1]
      .split(", ");
  const tables = {
    Config: (table) => table,
    SourceConfig: (table) => ({ sources: { a: table } }),
    ChannelConfig: (table) => ({ sources: { a: { channels: { x: table } } } }),
    Mapping: (mapping) => ({ mapping }),
    CsvConfig: (csv) => ({ csv }),
    MqttConfig: (mqtt) => ({ mqtt }),
  };
  const settings = await Promise.all(Object.entries(tables).map(async ([type, wrap]) => [type, await keys(wrap)]));
  return {
    report: feed.report(),
    summary: feed.summary("a/x", { from: at(0), to: at(9) }),
    events,
    settings,
    view: (await show("chart", {}, [0, 9])).view,
  };
}

test("reports, events and configuration keys match their declared types", async (t) => {
  const { report, summary, events, settings, view } = await (await open(t)).page.evaluate(samples);
  assert.equal(new Set(events.map((event) => event.type)).size, 6);
  assert.ok(report.channels[0].intervalChanges.length && report.rejections.length && report.channels[1].reading.status);
  const literals = [
    ["Report", report],
    ["Summary", summary],
    ["ViewState", view],
    ...events.map((event) => [`Events["${event.type}"]`, event]),
  ];
  const lines = [
    `import type * as types from ${JSON.stringify(join(root, "www/types/freshgate.js"))};`,
    ...literals.map(([type, value]) => `(${JSON.stringify(value)}) satisfies types.${type};`),
    ...settings.map(
      ([type, keys]) => `({ ${keys.map((key) => `${key}: 1`)} }) satisfies Record<keyof types.${type}, 1>;`,
    ),
  ];
  const folder = mkdtempSync(join(tmpdir(), "freshgate-"));
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "samples.ts"), lines.join("\n"));
  const { status, stdout } = spawnSync(join(root, "node_modules/.bin/tsc"), ["--strict", "--noEmit", "samples.ts"], {
    cwd: folder,
    encoding: "utf8",
  });
  assert.deepEqual([stdout, status], ["", 0]);
});
