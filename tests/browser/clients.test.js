// Influx's own client and Node-RED's own websocket node, with nothing changed but their addresses.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { InfluxDB, Point, setLogger } from "@influxdata/influxdb-client";
import { gate } from "./gate.js";
import { eventually, freePort, root } from "./harness.js";
import { inBrowser } from "./page.js";

const open = inBrowser();
const TOKENS = { FRESHGATE_READ_TOKEN: "read", FRESHGATE_WRITE_TOKEN: "write" };
const readings = ({ channels }) => Object.fromEntries(channels.map(({ id, reading }) => [id, reading]));

setLogger({ error() {}, warn() {} });

function write(url, token, precision, points, options) {
  const api = new InfluxDB({ url, token }).getWriteApi("org", "bucket", precision, { maxRetries: 0, ...options });
  api.writePoints(points);
  return api.close();
}

test("Influx's client writes at every precision, gzipped or not, and a later write replaces an earlier", async (t) => {
  const server = await gate(t, { interval: "1h" }, TOKENS);
  const time = new Date(Math.floor(Date.now() / 1000) * 1000);
  const point = (flow) =>
    new Point("pump")
      .tag("hall", "north 2")
      .floatField("flow", flow)
      .intField("starts", 17)
      .booleanField("on", true)
      .stringField("note", 'two\nlines, "quoted"')
      .timestamp(time);
  for (const [index, precision] of ["ns", "us", "ms", "s"].entries()) {
    await write(server.url, "write", precision, [point(9 - index)], { gzipThreshold: index % 2 ? 0 : 1e9 });
    const flow = readings(await server.report())["pump.north 2/flow"];
    assert.deepEqual(
      [flow.value, flow.observedAt, flow.state, flow.quality],
      [9 - index, time.getTime(), "live", "good"],
    );
  }
  await write(server.url, "write", "ns", [new Point("system").stringField("uptime_format", "1 day")]);
  await server.restart(0);
  const report = await server.report();
  assert.deepEqual(
    Object.values(readings(report)).map(({ value }) => value),
    [6, true, 17],
  );
  assert.equal(report.rejected, 0);

  await assert.rejects(write(server.url, "read", "s", [point(1)]), { statusCode: 401 });
  const ahead = point(1).timestamp(new Date(Date.now() + 86400e3));
  await assert.rejects(write(server.url, "write", "s", [ahead, point(2)]), {
    statusCode: 400,
    code: "invalid",
    message: /^partial write: 3 values stamped in the future/,
  });
  assert.equal(readings(await server.report())["pump.north 2/flow"].value, 2);
});

test("version 1 of the write API takes the token as a password, and refuses what it cannot read", async (t) => {
  const server = await gate(t, {}, TOKENS);
  const post = async (path, body, headers) => {
    const response = await fetch(server.url + path, { method: "POST", body, headers });
    return [response.status, await response.text()].join(" ");
  };
  const minute = Math.floor(Date.now() / 60e3);
  const basic = (password) => ({ authorization: `Basic ${btoa(`telegraf:${password}`)}` });
  assert.equal(await post("/write?db=plant&precision=m", `a x=1 ${minute}`, basic("write")), "204 ");
  assert.equal(await post("/write?db=plant&u=telegraf&p=write", "b x=1"), "204 ");
  assert.equal(readings(await server.report())["a/x"].observedAt, minute * 60e3);
  assert.equal((await fetch(`${server.url}/ping`)).status, 204);

  assert.match(await post("/write", "a x=1", basic("read")), /^401/);
  assert.match(await post("/write?p=write&precision=d", "a x=1"), /^400 .*precision/);
  assert.match(await post("/write?p=write", "a x="), /^400 .*partial write/);
  const gzipped = { "content-encoding": "gzip" };
  assert.match(await post("/write?p=write", gzipSync(Buffer.alloc(17 << 20, "\n")), gzipped), /^413 .*16 MiB/);
  assert.match(await post("/write?p=write", gzipSync("a x=1").subarray(0, 14), gzipped), /^400 .*gzip/);
  assert.match(await post("/ingest?token=write", gzipSync("c x=1"), gzipped), /^200 {"accepted":1/);
});

test("Node-RED's websocket node feeds a page and a server, as the manual describes", async (t) => {
  const [server, port, folder] = [await gate(t, {}), await freePort(), mkdtempSync(join(tmpdir(), "freshgate-"))];
  const messages = `return [[
    { topic: "p1/flow", payload: 31 },
    { topic: "p1/level", payload: { value: 2, time: Date.now() } },
    { topic: "p1/retained", payload: { value: 5 }, retain: true },
    { topic: "p1/temp", payload: 20.5, statusCode: { value: 0x808c0000 }, sourceTimestamp: new Date() },
  ]];`;
  const flow = [
    { id: "tab", type: "tab" },
    { id: "listener", type: "websocket-listener", path: "/feed", wholemsg: "true" },
    { id: "client", type: "websocket-client", path: `${server.url.replace("http", "ws")}/ingest`, wholemsg: "true" },
    { id: "tick", z: "tab", type: "inject", repeat: "0.2", props: [], wires: [["make"]] },
    { id: "make", z: "tab", type: "function", func: messages, outputs: 1, wires: [["to-page", "to-server"]] },
    { id: "to-page", z: "tab", type: "websocket out", server: "listener" },
    { id: "to-server", z: "tab", type: "websocket out", client: "client" },
  ];
  writeFileSync(join(folder, "flows.json"), JSON.stringify(flow));
  const settings = {
    uiHost: "127.0.0.1",
    uiPort: port,
    flowFile: "flows.json",
    httpAdminRoot: false,
    telemetry: { enabled: false },
    externalModules: { palette: { allowInstall: false } },
  };
  writeFileSync(join(folder, "settings.js"), `module.exports = ${JSON.stringify(settings)};`);
  const child = spawn(
    process.execPath,
    [join(root, "node_modules/node-red/red.js"), "--userDir", folder, "--settings", join(folder, "settings.js")],
    { stdio: "ignore" },
  );
  const exited = once(child, "exit");
  t.after(() => (child.kill("SIGKILL"), exited.then(() => rmSync(folder, { recursive: true }))));

  const { page } = await open(t);
  await page.evaluate(
    async (url) => void (globalThis.feed = await Feed.create({ url })),
    `ws://127.0.0.1:${port}/feed`,
  );
  for (const report of [server.report, () => page.evaluate(() => feed.report())]) {
    await eventually(async () => {
      const all = Object.entries(readings(await report())).map(([id, { value, status }]) => [id, value, status]);
      assert.deepEqual(all, [
        ["p1/flow", 31, undefined],
        ["p1/level", 2, undefined],
        ["p1/retained", null, undefined],
        ["p1/temp", null, "BadSensorFailure"],
      ]);
    }, 60_000);
    assert.equal((await report()).rejected, 0);
  }
});

test("a file with no zone shows as written, wherever the page is, until a zone is chosen", async (t) => {
  const { page } = await open(t, { context: { timezoneId: "America/Los_Angeles" } });
  const load = (suffix) =>
    page.evaluate(async (suffix) => {
      await feed.load(
        new Blob([
          `time,a\n${count(30, 35)
            .map((minute) => `2026-07-03 08:${minute}:00${suffix},1\n`)
            .join("")}`,
        ]),
      );
    }, suffix);
  const shows = (clock) => page.getByText(clock).first().waitFor();
  await page.evaluate(async () => void (await feedOf({}, 0), await show("dashboard", { timezone: "" })));
  await load("");
  await shows("08:35");
  await load("Z");
  await shows("01:35");
  await load("");
  await page.evaluate(() => (element.timezone = "Europe/Berlin"));
  await shows("10:35");
});
