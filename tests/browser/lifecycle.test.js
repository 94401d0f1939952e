// Elements being created, moved and removed, and what happens when the wasm fails.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, sleep } from "./harness.js";
import { inBrowser } from "./page.js";

const open = inBrowser();
const reading = () => ({ source: "a", channel: "x", value: Math.random() });

test("40 elements share one socket and one wasm instance, and those off screen are not drawn", async (t) => {
  const { page, server } = await open(t, { context: { viewport: { width: 800, height: 790 } } });
  await page.evaluate((src) => {
    document.body.innerHTML =
      `<freshgate-chart src="${src}" channels="a/x" style="height: 100px"></freshgate-chart>`.repeat(40);
  }, server.feedUrl);
  const drawn = () =>
    page.evaluate(() =>
      [...new Set(spy.paints)]
        .map((canvas) => [...document.body.children].indexOf(canvas.getRootNode().host))
        .sort((a, b) => a - b),
    );
  await eventually(async () => (server.send(reading()), (await drawn()).length >= 8));
  await sleep(600);
  assert.deepEqual(
    [await drawn(), server.connections.length, await page.evaluate(() => spy.instances)],
    [[0, 1, 2, 3, 4, 5, 6, 7], 1, 1],
  );
  await page.evaluate(() => scrollTo(0, 1e6));
  await eventually(async () => (await drawn()).includes(39));
});

test("a strict CSP is not violated, and a missing permission is named", async (t) => {
  const pages = {
    "/": `<!doctype html><script type="module" src="/freshgate.js"></script><freshgate-dashboard src="demo"></freshgate-dashboard>`,
  };
  const init = () =>
    addEventListener("securitypolicyviolation", (event) => (globalThis.violation = event.violatedDirective));
  const under = (policy) =>
    open(t, { init, loadsBundle: false, serve: { pages, headers: { "content-security-policy": policy } } });
  const { page } = await under(
    "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; require-trusted-types-for 'script'",
  );
  await page.getByText("mm/s").first().waitFor();
  assert.equal(await page.evaluate(() => globalThis.violation), undefined);
  await (await under("default-src 'self'")).page.getByText("Add 'wasm-unsafe-eval'").waitFor();
});

test("attaching and detaching before the wasm loads, then moving, leaves one chart with its history", async (t) => {
  const { page, server } = await open(t);
  await page.evaluate(async (src) => {
    globalThis.element = Object.assign(document.createElement("freshgate-chart"), { src, channels: "a/x" });
    for (let round = 0; round < 100; round++) {
      document.body.append(element);
      element.remove();
      if (round % 2) await undefined;
    }
    document.body.append(element);
    await element.updateComplete;
  }, server.feedUrl);
  await eventually(() => server.connections.length === 1);
  server.send(reading());
  await eventually(() => page.evaluate(() => element.feed.report().channels.length === 1));
  const moved = await page.evaluate(async () => {
    document.querySelector("main").append(element);
    await element.updateComplete;
    return [element.shadowRoot.querySelectorAll("canvas").length, element.feed.report().channels[0].counts.stored];
  });
  assert.deepEqual([moved, server.connections.length], [[1, 1], 1]);
  await page.evaluate(() => element.remove());
  await eventually(
    async () =>
      server.sockets.clients.size === 0 &&
      (await page.evaluate(() => spy.timers.size + element.shadowRoot.childNodes.length)) === 0,
  );
});

test("creating and removing elements 500 times leaves bytes, listeners, timers and sockets where they began", async (t) => {
  const { page, server } = await open(t);
  const cycle = (rounds) =>
    page.evaluate(
      async ([src, rounds]) => {
        for (let round = 0; round < rounds; round++) {
          await show(["chart", "dashboard", "windows", "value"][round % 4], {
            src,
            channels: "a/x",
            config: { debounce: `${round % 2}s` },
          });
          element.feed.push({ source: "a", channel: "x", time: at(0), value: 1 });
          await element.updateComplete;
          element.remove();
          await new Promise((resolve) => setTimeout(resolve, round % 50 ? 0 : 120));
        }
        await new Promise((resolve) => setTimeout(resolve, 400));
        const sockets = [...spy.sockets].filter((socket) => socket.readyState < WebSocket.CLOSING).length;
        return { bytes: diagnostics.liveBytes(), listeners: spy.listeners, timers: spy.timers.size, sockets };
      },
      [server.feedUrl, rounds],
    );
  const before = await cycle(20);
  const after = await cycle(500);
  // Only the cache of drawn characters may grow, as the clock shows new digits.
  assert.ok(Math.abs(after.bytes - before.bytes) < 5000, `${before.bytes} to ${after.bytes}`);
  assert.deepEqual({ ...after, bytes: 0 }, { bytes: 0, listeners: before.listeners, timers: 0, sockets: 0 });
});

test("a panic covers every element, now and later", async (t) => {
  const { page } = await open(t);
  await page.evaluate(async () => {
    for (const tag of ["dashboard", "chart", "windows", "value"]) await show(tag, { src: "demo" });
    diagnostics.simulateFailure();
    await show("chart", { src: "demo" });
  });
  await sleep(700);
  assert.deepEqual(
    [
      await page.getByRole("alert").filter({ hasText: "Freshgate has stopped" }).count(),
      await page.locator("canvas").count(),
    ],
    [5, 0],
  );
});

test("a wasm file that is not found, a bad configuration and a bad attribute each say what to do", async (t) => {
  const lost = await open(t);
  await lost.page.evaluate(() => (configure({ wasm: "/absent.wasm" }), show("chart", { src: "demo" })));
  assert.match(await lost.page.getByRole("alert").textContent(), /Serve freshgate.wasm beside.*404/);

  const { page } = await open(t);
  await page.evaluate(() => show("chart", { src: "demo", config: { windwo: "1m" } }));
  assert.match(await page.getByRole("alert").textContent(), /did you mean `window`/);
  await page.evaluate(() => (Object.assign(element, { config: undefined, span: "soon" }), element.updateComplete));
  assert.match(await page.getByRole("alert").textContent(), /span: "soon" is not a duration/);
  await page.evaluate(() => ((element.span = "1h"), element.updateComplete));
  assert.equal(await page.locator("canvas").count(), 1);
});

test("properties set before the upgrade count, and a listener may call back in or close the feed", async (t) => {
  const { page } = await open(t, { loadsBundle: false });
  const outcome = await page.evaluate(async () => {
    const early = Object.assign(document.body.appendChild(document.createElement("freshgate-chart")), {
      range: { from: at(0), to: at(9) },
    });
    Object.assign(globalThis, await import("/freshgate.js"));
    early.feed = await feedOf({ interval: "1s" }, 0, { "a/x": [[0, 1]] });
    await early.updateComplete;
    let seen;
    early.addEventListener("freshgate-stale", () => ((seen = feed.reading("a/x").state), feed.close()));
    globalThis.clock = at(60);
    feed.push({ source: "b", value: 1 });
    await early.updateComplete;
    return [
      early.range.to - early.range.from,
      seen,
      feed.status,
      early.shadowRoot.textContent.includes("Disconnected"),
    ];
  });
  assert.deepEqual(outcome, [9000, "stale", "closed", true]);
});

test("a refused file leaves the feed as it was, and a loaded one takes no live data", async (t) => {
  const { page } = await open(t);
  const outcome = await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 0, { "a/x": [[0, 1]] });
    const load = (text) =>
      feed.load(new Blob([text])).then(
        () => "loaded",
        (error) => error.name,
      );
    const ids = () => feed.report().channels.map((channel) => channel.id);
    const refused = [await load("hello world"), feed.status, ids()];
    const raced = [await Promise.all([load("time,one\n1783080000,1"), load("time,two\n1783080000,2")]), ids()];
    return [refused, raced, await Promise.try(() => feed.push({ source: "a" })).catch((error) => error.message)];
  });
  assert.deepEqual(outcome.slice(0, 2), [
    ["Error", "open", ["a/x"]],
    [["AbortError", "loaded"], ["two/two"]],
  ]);
  assert.match(outcome[2], /holds a recording/);
});

test("an element keeps its view when put back, and a tile says when it is rewound", async (t) => {
  const { page } = await open(t);
  const [before, after] = await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 0, { "a/x": [[0, 1]] });
    globalThis.clock = at(3000);
    (await show("value", { channel: "a/x" })).view = { knownAt: at(1), span: "5m", timezone: "Asia/Tokyo" };
    const before = element.view;
    element.remove();
    await new Promise((resolve) => setTimeout(resolve, 10));
    await document.body.appendChild(element).updateComplete;
    return [before, element.view];
  });
  assert.deepEqual(after, before);
  await page.getByText("Not live: as known at 2026-07-03 21:00:01 +09:00").waitFor();
});

test("a feed's first channel is shown within a few frames, without waiting for the words' beat", async (t) => {
  // With the monotonic clock stopped, no beat ever comes.
  const { page } = await open(t, { init: () => (performance.now = () => 1) });
  const canvases = await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 0);
    await show("dashboard", {});
    feed.push({ source: "a", channel: "x", time: at(0), value: 1 });
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    return element.shadowRoot.querySelectorAll(".chart canvas").length;
  });
  assert.equal(canvases, 1);
});
