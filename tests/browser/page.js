// A browser for a test file, and a fresh page for each test with the bundle and some helpers loaded.
import assert from "node:assert/strict";
import { after, before } from "node:test";
import { NOON, launch, site } from "./harness.js";

/** Runs in the page before any of its own scripts. */
function helpers(NOON) {
  globalThis.at = (seconds) => NOON + Math.round(seconds * 1000);
  globalThis.clock = at(0);
  globalThis.count = (from, to, step = 1) =>
    Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, index) => from + index * step);

  /** A feed on the page's hand-set clock, holding `[second, value, extra]` points by channel. */
  globalThis.feedOf = async (config, now, channels = {}) => {
    globalThis.clock = at(now);
    const feed = (globalThis.feed = await Feed.create({ config, now: () => clock }));
    for (const [id, points] of Object.entries(channels)) {
      const [source, channel] = id.split("/");
      feed.push(points.map(([second, value, extra]) => ({ source, channel, time: at(second), value, ...extra })));
    }
    return feed;
  };

  /** Adds an element whose first two traces are pure blue and pure green. */
  globalThis.show = async (tag, attributes, range, parent = document.querySelector("main")) => {
    const element = (globalThis.element = document.createElement(`freshgate-${tag}`));
    element.style.cssText = "width: 600px; --freshgate-series-1: #00f; --freshgate-series-2: #0f0";
    Object.assign(element, { timezone: "UTC", ...attributes }, attributes.src ? {} : { feed });
    if (range) element.range = { from: at(range[0]), to: at(range[1]) };
    parent.append(element);
    await element.updateComplete;
    return element;
  };

  /** For each column of the plot: the rows with ink of each trace, and whether a gap's colours are in it. */
  globalThis.columns = (chart = element) => {
    const canvas = chart.shadowRoot.querySelector("canvas");
    const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return count(Math.round(52 * devicePixelRatio), width - Math.round(10 * devicePixelRatio) - 1).map((x) => {
      const pixels = count(0, height - 25 * devicePixelRatio).map((y) => [
        y,
        ...data.subarray(4 * (y * width + x), 4 * (y * width + x) + 3),
      ]);
      const rows = (test) => pixels.filter(([, ...colour]) => test(...colour)).map(([y]) => y);
      return {
        blue: rows((r, g, b) => b - r > 60 && b - g > 60),
        green: rows((r, g, b) => g - r > 60 && g - b > 60),
        warm: rows((r, g, b) => r - b > 40),
      };
    });
  };

  /** Counts what the page holds open, and what it draws. */
  const spy = (globalThis.spy = {
    sockets: new Set(),
    timers: new Set(),
    listeners: 0,
    paints: [],
    strips: 0,
    instances: 0,
  });
  const wrap = (owner, name, around) => (owner[name] = new Proxy(owner[name], { apply: around }));
  globalThis.WebSocket = new Proxy(WebSocket, {
    construct: (Real, args) => [...spy.sockets.add(new Real(...args))].at(-1),
  });
  wrap(
    CanvasRenderingContext2D.prototype,
    "putImageData",
    (real, self, args) => (spy.paints.push(self.canvas), (spy.strips += args[3] > 0), real.apply(self, args)),
  );
  wrap(WebAssembly, "instantiateStreaming", (real, self, args) => (spy.instances++, real.apply(self, args)));
  wrap(globalThis, "clearTimeout", (real, self, [id]) => (spy.timers.delete(id), real(id)));
  wrap(globalThis, "setTimeout", (real, self, [run, ms]) => {
    const id = real(() => (spy.timers.delete(id), run()), globalThis.timerDelay ?? ms);
    spy.timers.add(id);
    return id;
  });
  wrap(EventTarget.prototype, "addEventListener", (real, self, args) => (spy.listeners++, real.apply(self, args)));
  wrap(EventTarget.prototype, "removeEventListener", (real, self, args) => (spy.listeners--, real.apply(self, args)));
}

/** Returns `open(t, options)`, which gives a page and its site. The test fails if the page throws. */
export function inBrowser() {
  let browser;
  before(async () => (browser = await launch()));
  after(() => browser.close());
  return async (t, { url, context, serve, loadsBundle = !url, init } = {}) => {
    const server = await site(serve);
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, timezoneId: "UTC", ...context });
    const errors = [];
    page.setDefaultTimeout(15_000);
    page.on("pageerror", (error) => errors.push(error.message));
    t.after(async () => {
      await page.context().close();
      server.close();
      assert.deepEqual(errors, []);
    });
    await page.addInitScript(helpers, NOON);
    if (init) await page.addInitScript(init);
    await page.goto(new URL(url ?? "/", server.url).href);
    if (loadsBundle) await page.evaluate(async () => void Object.assign(globalThis, await import("/freshgate.js")));
    return { page, server };
  };
}

/** The stretches of columns that pass `test`, as `[first, last]`. */
export function stretches(columns, test) {
  const found = [];
  columns.forEach((column, x) => {
    if (!test(column)) return;
    if (found.at(-1)?.[1] === x - 1) found.at(-1)[1] = x;
    else found.push([x, x]);
  });
  return found;
}

/** Moves the mouse to `share` of the way across a plot, and returns that point. */
export async function pointAt(page, plot, share, scale = 1) {
  await plot.scrollIntoViewIfNeeded();
  const box = await plot.boundingBox();
  const point = { x: box.x + 52 * scale + share * (box.width - 62 * scale), y: box.y + box.height / 2 };
  await page.mouse.move(point.x, point.y);
  return point;
}
