// The connection, over real sockets.
import assert from "node:assert/strict";
import { test } from "node:test";
import { NOON, eventually, sleep } from "./harness.js";
import { inBrowser } from "./page.js";

const open = inBrowser();
const readings = (from, to, start = NOON) =>
  Array.from({ length: to - from + 1 }, (_, index) => ({
    source: "a",
    channel: "x",
    time: start + (from + index) * 1000,
    value: 1,
  }));
const channel = (page) => page.evaluate(() => feed.report().channels[0]);

async function connect(t, { config = { interval: "1s" }, handSet, ...options } = {}) {
  const { page, server } = await open(t, options);
  await page.evaluate(
    async ([url, config, handSet]) => {
      globalThis.feed = await Feed.create({ url, config, now: handSet ? () => clock : undefined });
      await show("chart", { channels: "a/x" });
    },
    [server.feedUrl, config, handSet],
  );
  await eventually(() => server.sockets.clients.size === 1);
  return { page, server };
}

/** Sends a clock and a reading ten times a second, until told to stop. */
function stream(t, server) {
  const timer = setInterval(
    () => server.send([{ type: "clock", time: Date.now() }, ...readings(0, 0, Date.now())]),
    100,
  );
  t.after(() => clearInterval(timer));
  return () => clearInterval(timer);
}

test("a hidden tab or element loses nothing, and redraws once on its return", async (t) => {
  for (const hiding of ["tab", "element"]) {
    const { page, server } = await connect(t, { handSet: true });
    await page.evaluate((hiding) => {
      if (hiding === "element") return void (element.style.display = "none");
      [globalThis.realFrame, globalThis.held, globalThis.timerDelay] = [requestAnimationFrame, [], 60_000];
      globalThis.requestAnimationFrame = (callback) => held.push(callback);
    }, hiding);
    await sleep(700);
    await page.evaluate(() => ([globalThis.clock, spy.paints] = [at(599), []]));
    for (const reading of readings(0, 599)) server.send(reading);
    await eventually(async () => (await channel(page))?.counts.stored === 600);
    assert.deepEqual(
      [(await channel(page)).gaps, server.connections.length, await page.evaluate(() => spy.paints.length)],
      [[], 1, 0],
    );
    await page.evaluate(() => {
      element.style.display = "";
      globalThis.requestAnimationFrame = globalThis.realFrame ?? requestAnimationFrame;
      globalThis.held?.forEach((callback) => requestAnimationFrame(callback));
    });
    await sleep(700);
    assert.equal(await page.evaluate(() => spy.paints.length), 1, hiding);
  }
});

test("a feed that stops sending its clock is lost within 15 s, and the span is disconnected", async (t) => {
  const { page, server } = await connect(t, { config: { interval: "100ms", stale: "2s" } });
  const stop = stream(t, server);
  await eventually(async () => (await channel(page))?.counts.stored > 5);
  stop();
  await eventually(() => server.connections.length === 2, 15_000);
  stream(t, server);
  await eventually(async () => (await channel(page)).reading.state === "live");
  assert.deepEqual(
    (await channel(page)).gaps.map((gap) => gap.reason),
    ["disconnected"],
  );
  assert.deepEqual(server.heard, [], "nothing is sent to someone else's socket");
});

test("after the wall clock jumps 8 h nothing shows live, and the feed's clock then sets it right", async (t) => {
  const { page, server } = await connect(t);
  stream(t, server);
  await eventually(async () => (await channel(page))?.reading.state === "live");
  const first = await page.evaluate(async () => {
    const realNow = Date.now;
    Date.now = () => realNow() + 8 * 3600e3;
    await element.updateComplete;
    return [feed.reading("a/x"), element.shadowRoot.textContent];
  });
  assert.deepEqual([first[0].state, first[0].reason], ["stale", "disconnected"]);
  assert.match(first[1], /stale.*Disconnected/s);
  await eventually(async () => server.connections.length === 2 && (await channel(page)).reading.state === "live");
  assert.ok(Math.abs((await page.evaluate(() => feed.report().now)) - Date.now()) < 2000);
});

test("the stream carries on after a reconnect and a broken frame", async (t) => {
  const { page, server } = await connect(t, { handSet: true });
  await page.evaluate(() => (globalThis.clock = at(30)));
  server.send(readings(0, 10));
  await eventually(async () => (await channel(page))?.counts.stored === 11);
  server.hangUp();
  await eventually(() => server.connections.length === 2);
  server.send('{"source":"a","chan');
  server.send(readings(8, 30));
  await eventually(async () => (await channel(page)).counts.stored === 31);
  const { channels, rejected } = await page.evaluate(() => feed.report());
  assert.deepEqual([channels[0].counts.duplicates, rejected, channels[0].gaps], [3, 1, []]);
});

// That no task takes over 50 ms is measured in benches/browser.js.
test("a burst of backfill shows a notice and does not stretch the allowance", async (t) => {
  const { page, server } = await connect(t, { config: { interval: "100ms", stale: "5s" } });
  stream(t, server);
  await eventually(async () => (await channel(page))?.counts.stored > 10);
  for (let frame = 0; frame < 40; frame++) {
    server.send(readings(frame * 5000, frame * 5000 + 4999, NOON));
    await sleep(25);
  }
  await page.getByText("Catching up").first().waitFor();
  await eventually(async () => (await channel(page)).counts.stored > 200_000);
  assert.ok((await channel(page)).lateness.allowanceMs < 2000);
});

test("over seven simulated days, memory levels off and a dead channel keeps its Reading", async (t) => {
  const { page, server } = await connect(t, { handSet: true, config: { interval: "10s", memory: "4MB" } });
  const session = await page.context().newCDPSession(page);
  const sizes = [];
  await page.evaluate(() => (feed.push({ source: "old", channel: "x", value: 42.3 }), show("dashboard", {})));
  for (let day = 0; day < 7; day++) {
    server.hangUp();
    await eventually(() => server.connections.length === day + 2, 20_000);
    await page.evaluate(async (day) => {
      element.range = day % 3 === 1 ? { from: at(0), to: at(3600) } : null;
      for (const start of count(day * 86400, (day + 1) * 86400 - 1, 1800)) {
        globalThis.clock = at(start + 1800);
        const names = ["x", ...count(0, 7).map((index) => `n${start}-${index}`)];
        feed.push(
          names.map((channel) => ({
            source: "a",
            channel,
            times: count(start, start + 1790, 10).map(at),
            values: count(1, 180),
          })),
        );
        await element.updateComplete;
      }
      spy.paints = [];
    }, day);
    await session.send("HeapProfiler.collectGarbage");
    sizes.push([
      await page.evaluate(() => diagnostics.liveBytes()),
      (await session.send("Runtime.getHeapUsage")).usedSize,
    ]);
  }
  assert.ok(
    sizes[6].every((size, kind) => size < 1.25 * Math.max(sizes[2][kind], sizes[3][kind])),
    JSON.stringify(sizes),
  );
  assert.deepEqual(await page.evaluate(() => [feed.reading("old/x").value, feed.reading("old/x").state]), [
    42.3,
    "stale",
  ]);
  assert.match(await page.evaluate(() => feed.report().rejections[0].cause), /limit of 500 channels/);
});

test("a browser clock that is 5 minutes fast or slow changes no state or verdict", async (t) => {
  const outcomes = [];
  for (const error of [0, 300e3, -300e3]) {
    const init = `{ const real = Date.now; Date.now = () => real() + ${error}; }`;
    const { page, server } = await connect(t, {
      init,
      config: { interval: "1s", window: "10s", debounce: "0s", stale: "30s", required: ["a"] },
    });
    const now = Math.floor(Date.now() / 10_000) * 10_000 + 1000;
    server.send([{ type: "clock", time: now }, ...readings(-31, 0, now)]);
    await eventually(async () => (await channel(page))?.counts.stored === 32);
    outcomes.push(
      await page.evaluate(() => [feed.reading("a/x").state, ...feed.report().windows.map((window) => window.state)]),
    );
  }
  assert.deepEqual(outcomes, Array(3).fill(["live", "ready", "ready", "ready", "open"]));
});

test("with no clock from the feed, the status names this computer's as the likely cause", async (t) => {
  const { page } = await open(t);
  await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 240, { "a/x": [[0, 1]], "b/x": [[0, 1]] });
    await show("dashboard", {});
  });
  await page.getByText("every source seems 4 min behind: this computer's clock is the likely cause").waitFor();
});

test("an async url is asked again at each reconnect, and its failure is shown", async (t) => {
  const { page, server } = await open(t);
  await page.evaluate(async (address) => {
    let calls = 0;
    const url = async () => (++calls === 2 ? Promise.reject(new Error("login expired")) : `${address}?token=${calls}`);
    globalThis.feed = await Feed.create({ url });
    await show("dashboard", {});
  }, server.feedUrl);
  await eventually(() => server.connections.length === 1);
  server.hangUp();
  await page.getByText("login expired").waitFor();
  await eventually(() => assert.deepEqual(server.connections, ["/feed?token=1", "/feed?token=3"]));
});
