// Pages on the durable gate.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gate } from "./gate.js";
import { eventually, sleep } from "./harness.js";
import { inBrowser } from "./page.js";

const open = inBrowser();
const report = (page) => page.evaluate(() => document.querySelector("freshgate-dashboard").feed.report());

test("tabs opened at different times and the server show the same verdicts and blame, through a restart", async (t) => {
  const tokens = { FRESHGATE_READ_TOKEN: "read", FRESHGATE_WRITE_TOKEN: "write" };
  const server = await gate(
    t,
    {
      window: "500ms",
      debounce: "100ms",
      deadline: "200ms",
      interval: "100ms",
      stale: "1s",
      coverage: 0.5,
      required: ["a", "b"],
    },
    tokens,
  );
  const stream = async (steps) => {
    for (let step = 0; step < steps; step++, await sleep(100)) {
      await server.post([
        { source: "a", value: step },
        ...(step % 10 < 6 ? [{ source: "b", time: Date.now() - 150, value: step }] : []),
      ]);
    }
  };
  const early = (await open(t, { url: `${server.url}/#token=read` })).page;
  await early.getByText("Live", { exact: true }).waitFor();
  await early.evaluate(() =>
    addEventListener("freshgate-ready", (event) => (globalThis.released ??= []).push(event.detail.start)),
  );
  await stream(25);
  await server.restart(1500);
  await stream(25);
  const later = (await open(t, { url: `${server.url}/#token=read` })).page;
  const until = Date.now();
  const facts = ({ windows, channels }) => [
    windows.filter((window) => window.end < until),
    channels.map(({ id, gaps, counts }) => [id, gaps.filter((gap) => gap.to), counts]),
  ];
  await sleep(1500);
  await eventually(async () => {
    const expected = facts(await server.report());
    for (const page of [early, later]) assert.deepEqual(facts(await report(page)), expected);
    assert.deepEqual(
      (await early.evaluate(() => released)).sort(),
      expected[0].filter((window) => window.state === "ready").map((window) => window.start),
    );
  }, 15_000);
  const { windows, channels } = await report(later);
  assert.deepEqual(
    ["ready", "overdue", "unknown"].filter((state) => !windows.some((window) => window.state === state)),
    [],
  );
  assert.equal(channels[0].gaps[0].reason, "disconnected");
  assert.ok(!early.url().includes("read"), "the token is not in the link");
});

test("a page opens on recent history and loads older history as the user pans back", async (t) => {
  const server = await gate(t, {
    interval: "1s",
    sources: { a: { heartbeat: "1s", channels: { x: {}, state: { mode: "on-change", stale: "1h" } } } },
  });
  const start = Math.floor(Date.now() / 1000) * 1000 - 3 * 86400e3;
  const times = Array.from({ length: 3 * 86400 }, (_, second) => start + second * 1000).filter(
    (_, second) => second < 1000 || second >= 2000,
  );
  await server.post([
    { source: "a", channel: "x", times, values: times.map(() => 1) },
    { source: "a", channel: "state", time: start, value: true },
  ]);
  const { page } = await open(t, { url: server.url });
  await page.locator(".tile").first().waitFor();
  await page.getByText("Live", { exact: true }).waitFor();
  assert.ok((await report(page)).notLoaded[0].to > start + 86400e3);
  const [state, x] = (await report(page)).channels;
  assert.deepEqual([state.reading.state, x.gaps.filter((gap) => gap.to)], ["live", []]);
  await page.evaluate(
    (start) => (document.querySelector("freshgate-dashboard").range = { from: start, to: start + 3600e3 }),
    start,
  );
  await eventually(async () =>
    assert.deepEqual(
      (await report(page)).channels[1].gaps.filter((gap) => gap.to),
      [{ from: start + 999e3, to: start + 2000e3, reason: "source-silent" }],
    ),
  );
});

test("a period that is not loaded is never called empty or on time", async (t) => {
  const server = await gate(t, { interval: "1s", memory: "2MB", sources: { a: { channels: { x: {} } } } });
  const start = Math.floor(Date.now() / 60e3) * 60e3 - 3 * 86400e3;
  const times = Array.from({ length: 3 * 86400 }, (_, second) => start + second * 1000).filter(
    (_, second) => second < 3600 || second >= 7200,
  );
  await server.post({ source: "a", channel: "x", times, values: times.map(() => 1) });
  const { page } = await open(t, { url: server.url });
  await page.getByText("Live", { exact: true }).waitFor();
  const range = { from: start, to: start + 3 * 3600e3 };
  const summary = await page.evaluate(
    (range) => document.querySelector("freshgate-dashboard").feed.summary("a/x", range),
    range,
  );
  assert.deepEqual([summary.count, summary.coverage, summary.notLoaded], [null, null, [range]]);

  await page.getByRole("tab", { name: "Window" }).click();
  const words = () =>
    page.evaluate(async (range) => {
      const dashboard = document.querySelector("freshgate-dashboard");
      dashboard.range = range;
      await dashboard.updateComplete;
      return dashboard.shadowRoot.querySelector(".details").textContent;
    }, range);
  for (let look = 0; look < 10; look++) {
    const said = await words();
    assert.match(said, /not loaded|unknown/);
    assert.doesNotMatch(said, /was on time/);
    await sleep(100);
  }
});

test("a rewind shows what the server had decided then, whatever the page has loaded", async (t) => {
  const server = await gate(t, { window: "200ms", debounce: "0s", deadline: "0s", allowance: "0s", mode: "events" });
  const send = async (sources, ms) => {
    for (const until = Date.now() + ms; Date.now() < until; await sleep(20))
      await server.post(sources.map((source) => ({ source })));
  };
  await send(["a", "unlisted"], 1000);
  await send(["a"], 1000);
  const then = await server.report();
  const verdicts = ({ windows }) =>
    windows.filter((one) => one.end < then.now - 400).map((one) => [one.start, one.state, one.missing]);
  assert.ok(verdicts(then).some(([, state, missing]) => state === "overdue" && missing.includes("unlisted")));

  // The missing source catches up, and so much follows that a new page does not load that moment.
  await server.post(then.windows.map(({ start }) => ({ source: "unlisted", time: start + 1 })));
  await sleep(500);
  const late = Date.now() - 300;
  await server.post({
    source: "a",
    channel: "bulk",
    times: Array.from({ length: 450_000 }, (_, step) => late * 1000 + step),
    values: Array(450_000).fill(1),
  });
  // The page asks for more history at once. Those requests wait until its first load has been checked.
  const init = () => {
    const send = WebSocket.prototype.send;
    const held = [];
    WebSocket.prototype.send = function (opening) {
      send.call(this, opening);
      // A request is a view of wasm memory, which is reused once the call returns.
      this.send = (request) => held.push(request.slice());
      globalThis.releaseRequests = () => {
        this.send = send;
        for (const request of held) this.send(request);
      };
    };
  };
  const { page } = await open(t, { url: server.url, init });
  await page.locator(".tile").first().waitFor();
  await eventually(() => page.evaluate(() => document.querySelector("freshgate-dashboard").feed.status === "open"));
  assert.ok((await report(page)).notLoaded[0].to > then.now);
  await page.evaluate(() => globalThis.releaseRequests());
  await page.evaluate((time) => (document.querySelector("freshgate-dashboard").knownAt = time), then.now);
  const recall = (knownAt) => document.querySelector("freshgate-dashboard").feed.report({ knownAt });
  await eventually(async () => assert.deepEqual(verdicts(await page.evaluate(recall, then.now)), verdicts(then)));
});
