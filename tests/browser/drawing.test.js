// The reported faults that are about drawing, read from the canvas's pixels.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "./harness.js";
import { inBrowser, pointAt, stretches } from "./page.js";

const open = inBrowser();
const isBlue = (column) => column.blue.length > 0;
const isMarked = (column) => column.warm.length > 0;
const tooltip = async (page, pattern) =>
  eventually(async () => assert.match(await page.getByRole("tooltip").textContent(), pattern));

const outage = async () => {
  await feedOf({ interval: "1s" }, 5403, {
    "a/x": [
      [0, 1],
      [1, 1],
      [2, 1],
      [5402, 9],
      [5403, 9],
    ],
  });
  await show("chart", { channels: "a/x" }, [0, 5403]);
  return columns();
};

test("two strokes and one gap with no trace in it; the cursor gives the stale Reading", async (t) => {
  const { page } = await open(t);
  const columns = await page.evaluate(outage);
  assert.deepEqual(stretches(columns, isBlue), [
    [0, 0],
    [537, 537],
  ]);
  assert.deepEqual(stretches(columns, isMarked), [[1, 536]]);
  await pointAt(page, page.locator(".plot"), 0.5);
  await tooltip(page, /12:45:0.*a\/x 1 stale source silent, observed 12:00:02/);
});

test("a slow channel is unbroken, with or without a fast one", async (t) => {
  const { page } = await open(t);
  for (const channels of ["a/slow", "a/slow, a/fast"]) {
    const columns = await page.evaluate(async (channels) => {
      const config = { sources: { a: { channels: { fast: { interval: "1s" }, slow: { interval: "1m" } } } } };
      await feedOf(config, 600, {
        "a/fast": count(0, 600).map((s) => [s, 1]),
        "a/slow": count(0, 600, 60).map((s) => [s, 5]),
      });
      return globalThis.columns(await show("chart", { channels }, [0, 600]));
    }, channels);
    assert.deepEqual([stretches(columns, isBlue), stretches(columns, isMarked)], [[[0, 537]], []]);
  }
});

test("a short hole and a spike show at every zoom", async (t) => {
  const { page } = await open(t);
  await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 86400, {
      "a/x": count(0, 86400)
        .filter((s) => s <= 40000 || s >= 40010)
        .map((s) => [s, s === 40020 ? 100 : 0]),
    });
    await show("chart", { channels: "a/x", min: 0, max: 100 });
  });
  for (const reach of [40000, 5000, 300, 30]) {
    const columns = await page.evaluate(async (reach) => {
      element.range = { from: at(40005 - reach), to: at(40005 + reach) };
      await element.updateComplete;
      return globalThis.columns();
    }, reach);
    const [[first, last], ...others] = stretches(columns, isMarked);
    assert.ok(
      !others.length && first <= 269 && last >= 268 && Math.abs(last - first + 1 - (10 / (2 * reach)) * 538) <= 2,
      `${reach}: ${first}..${last}`,
    );
    assert.ok(
      Math.abs(Math.min(...columns.flatMap((column) => column.blue)) - 8) <= 1,
      "the spike reaches the top of the scale",
    );
  }
});

test("a lone reading is a dot between two gaps", async (t) => {
  const { page } = await open(t);
  const columns = await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 210, {
      "a/x": [...count(0, 10), ...count(200, 210)].map((s) => [s, 1]).concat([[100, 7]]),
    });
    return globalThis.columns(await show("chart", { channels: "a/x" }, [0, 210]));
  });
  const [, [first, last]] = stretches(columns, isBlue);
  assert.deepEqual([stretches(columns, isBlue).length, stretches(columns, isMarked).length], [3, 2]);
  assert.ok(
    first <= 255 && last >= 257 && last - first < 6 && columns[256].blue.length >= 4 && columns[256].blue[0] > 8,
  );
});

test("an on-change channel is flat, then steps", async (t) => {
  const { page } = await open(t);
  const columns = await page.evaluate(async () => {
    await feedOf({ sources: { a: { heartbeat: "30s", channels: { x: { mode: "on-change" } } } } }, 28800, {
      "a/x": [
        [0, 0],
        [25200, 307],
      ],
    });
    feed.push(count(0, 28800, 30).map((s) => ({ type: "heartbeat", source: "a", time: at(s) })));
    return globalThis.columns(await show("chart", { channels: "a/x" }, [0, 28800]));
  });
  const levels = (from, to) => new Set(columns.slice(from, to).map((column) => String(column.blue))).size;
  assert.deepEqual(
    [levels(1, 468), levels(473, 537), stretches(columns, isBlue), stretches(columns, isMarked)],
    [1, 1, [[0, 537]], []],
  );
  assert.ok(columns[470].blue.length > 150);
});

test("bad readings make no dip and no bridge, and an uncertain one has its own marker", async (t) => {
  const { page } = await open(t);
  const columns = await page.evaluate(async () => {
    const points = [
      [0, 5],
      [1, 0, { quality: "BadSensorFailure" }],
      [2, null],
      [3, 6, { quality: "uncertain" }],
      [4, 6],
    ];
    await feedOf({ interval: "1s" }, 4, { "a/x": points });
    return globalThis.columns(await show("chart", { channels: "a/x", min: 0, max: 8 }, [-1, 5]));
  });
  assert.ok(columns.slice(94, 358).every((column) => !isBlue(column) && isMarked(column)));
  assert.ok(Math.max(...columns.flatMap((column) => column.blue)) < 100, "nothing near zero");
  assert.ok(isMarked(columns[361]) && !isMarked(columns[366]) && !isMarked(columns[447]), "a ring at 3, and none at 4");
  await pointAt(page, page.locator(".plot"), 0.5);
  await tooltip(page, /5 stale bad quality/);
});

test("stale at 3.001 in tile, tooltip, API and export", async (t) => {
  const { page } = await open(t);
  const seen = (seconds) =>
    page.evaluate(async (seconds) => {
      globalThis.clock = at(seconds);
      await Promise.all([tile, chart].map((one) => one.updateComplete));
      return [
        tile.shadowRoot.querySelector(".state").textContent,
        feed.reading("a/x").state,
        chart.toCSV().includes(",stale,"),
      ];
    }, seconds);
  await page.evaluate(async () => {
    await feedOf({ sources: { a: { interval: "1s", channels: { x: {}, y: {} } } } }, 0, { "a/x": [[0, 42.3]] });
    globalThis.tile = await show("value", { channel: "a/x" });
    globalThis.chart = await show("chart", { channels: "a/x, a/y", span: "1m" });
  });
  assert.deepEqual(
    [await seen(3), await seen(3.001)],
    [
      ["live", "live", false],
      ["stale", "stale", true],
    ],
  );
  await page.locator(".plot").press("End");
  await tooltip(page, /42.3 stale.*a\/y – unknown not seen yet/);
  assert.match(await page.locator("figcaption").textContent(), /a\/y.*never seen/);
});

test("the axis goes on with the clock, and the open gap grows", async (t) => {
  const { page } = await open(t);
  await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 10, { "a/x": count(0, 10).map((s) => [s, s]) });
    globalThis.events = [];
    (await show("chart", { channels: "a/x", span: "100s" })).addEventListener("freshgate-stale", (event) =>
      events.push(event.detail.channel),
    );
  });
  for (const [seconds, from] of [
    [40, 377],
    [70, 215],
  ]) {
    await page.evaluate((seconds) => (globalThis.clock = at(seconds)), seconds);
    await eventually(async () => {
      const [[first, last]] = stretches(await page.evaluate(() => columns()), isMarked);
      return Math.abs(first - from) <= 2 && last === 537;
    });
  }
  assert.deepEqual(await page.evaluate(() => events), ["a/x"]);
});

test("an export invents no rows, keeps the gap, and is safe in a spreadsheet", async (t) => {
  const { page } = await open(t);
  const csv = await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 20, {
      "s/a": count(0, 20).map((s) => [s, -s]),
      "s/=b()": count(0, 5).map((s) => [s, 1]),
    });
    return (await show("chart", { channels: "s/a, s/=b()", timezone: "Asia/Kolkata" }, [0, 21])).toCSV();
  });
  const rows = csv.trim().split("\r\n");
  assert.deepEqual([rows.length, rows.filter((row) => row.includes(",'=b(),")).length], [29, 7]);
  assert.equal(rows[2], "2026-07-03T17:30:01+05:30,s,a,-1,,live,good,,,,2026-07-03T17:30:20+05:30");
  assert.equal(rows.at(-1), "2026-07-03T17:30:05+05:30,s,'=b(),,,stale,,,silent,,");
});

test("every order of arrival gives the same pixels", async (t) => {
  const { page } = await open(t);
  const pictures = await page.evaluate(async () => {
    const orders = (items) =>
      items.length
        ? items.flatMap((item) => orders(items.filter((other) => other !== item)).map((rest) => [item, ...rest]))
        : [[]];
    const pictures = [];
    for (const order of orders([0, 1, 2, 3])) {
      await feedOf({ interval: "1s" }, 3);
      await show("chart", { channels: "a/x" }, [0, 3]);
      for (const second of order) {
        feed.push({ source: "a", channel: "x", time: at(second), value: second + 1 });
        await element.updateComplete;
      }
      pictures.push(element.shadowRoot.querySelector("canvas").toDataURL());
    }
    return [pictures.length, new Set(pictures).size, columns().every((column) => column.blue.length)];
  });
  assert.deepEqual(pictures, [24, 1, true]);
});

test("the repeated autumn hour is two points an hour apart, each with its offset", async (t) => {
  const { page } = await open(t, { context: { timezoneId: "America/New_York" } });
  const columns = await page.evaluate(async () => {
    const start = (Date.parse("2026-10-25T00:00:00Z") - at(0)) / 1000;
    await feedOf({ interval: "1s" }, start + 7200, {
      "a/x": [
        [start + 1800, 1],
        [start + 5400, 2],
      ],
    });
    return globalThis.columns(
      await show("chart", { channels: "a/x", timezone: "Europe/Berlin" }, [start, start + 7200]),
    );
  });
  assert.deepEqual(
    stretches(columns, isBlue).map(([first, last]) => Math.round((first + last) / 2 / 134.5)),
    [1, 3],
  );
  await page.locator(".plot").press("Home");
  await tooltip(page, /2026-10-25 02:30:00 \+02:00 a\/x 1 live/);
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowRight");
  await tooltip(page, /2026-10-25 02:30:00 \+01:00 a\/x 2 live/);
});

const staircase = async (parent) => {
  await feedOf({ interval: "1s" }, 20, { "a/x": count(0, 20).map((s) => [s, 100 + s]) });
  await show("chart", { channels: "a/x" }, [0, 20], parent && globalThis[parent]);
  return element.shadowRoot.querySelector("canvas").width;
};

test("the canvas follows the pixel ratio, and the cursor picks the same reading", async (t) => {
  for (const [deviceScaleFactor, width] of [
    [1, 600],
    [2, 1200],
    [1.25, 750],
  ]) {
    const { page } = await open(t, { context: { deviceScaleFactor } });
    assert.equal(await page.evaluate(staircase), width);
    await pointAt(page, page.locator(".plot"), 7.1 / 20);
    await tooltip(page, /107 live/);
  }
});

test("the tooltip is right inside two shadow roots, scaled to a half", async (t) => {
  const { page } = await open(t);
  await page.evaluate(() => {
    const nest = (parent) => parent.appendChild(document.createElement("div")).attachShadow({ mode: "open" });
    globalThis.inner = nest(nest(document.body));
    inner.host.style.cssText = "transform: scale(0.5); margin: 37px";
  });
  await page.evaluate(staircase, "inner");
  await pointAt(page, page.locator(".plot"), 13.2 / 20, 0.5);
  await tooltip(page, /113 live/);
});

test("a named chart steps through readings and gaps by keyboard, and a table has the same facts", async (t) => {
  const { page } = await open(t);
  await page.evaluate(outage);
  await page.getByRole("application", { name: "Chart of a/x" }).focus();
  for (const said of [
    /12:00:00.*live, 1,/,
    /12:00:01/,
    /12:00:02/,
    /stale, 1, source silent, observed 12:00:02/,
    /13:30:02.*live, 9,/,
  ]) {
    await page.keyboard.press("ArrowRight");
    await eventually(async () => assert.match(await page.getByRole("status").last().textContent(), said));
  }
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  await eventually(async () => (await page.locator("tbody tr").count()) === 6);
  assert.match(await page.locator("tbody tr").nth(2).textContent(), /12:00:02.*gap.*stale for 90 min, source silent/);
});

test("drag, wheel, pan and pinch change the range, repaint nothing on hover, and one action returns to live", async (t) => {
  const { page } = await open(t, { context: { hasTouch: true } });
  await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 100, { "a/x": count(0, 100).map((s) => [s, s]) });
    await show("chart", { channels: "a/x", span: "100s" });
  });
  const plot = page.locator(".plot");
  const range = () =>
    page.evaluate(
      () => element.range && [element.range.from, element.range.to].map((time) => Math.round((time - at(0)) / 1000)),
    );
  const drag = async (from, to) => (
    await pointAt(page, plot, from),
    await page.mouse.down(),
    await pointAt(page, plot, to),
    page.mouse.up()
  );
  const paints = await page.evaluate(() => spy.paints.length);
  for (const share of [0.1, 0.4, 0.8]) await pointAt(page, plot, share);
  await tooltip(page, /observed 12:01:(19|20)/);
  assert.equal(await page.evaluate(() => spy.paints.length), paints);

  await drag(0.2, 0.6);
  assert.deepEqual(await range(), [20, 60]);
  await page.keyboard.down("Shift");
  await drag(0.5, 0.25);
  await page.keyboard.up("Shift");
  assert.deepEqual(await range(), [30, 70]);
  const { x, y } = await pointAt(page, plot, 0.5);
  await page.mouse.wheel(0, -277);
  await eventually(async () => assert.deepEqual(await range(), [40, 60]));

  const session = await page.context().newCDPSession(page);
  const touch = (type, ...offsets) =>
    session.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: offsets.map((offset, id) => ({ x: x + offset, y, id })),
    });
  await touch("touchStart", -50, 50);
  await touch("touchMove", -100, 100);
  await touch("touchEnd");
  await eventually(async () => assert.deepEqual(await range(), [45, 55]));
  await page.getByRole("button", { name: "Back to live" }).click();
  assert.equal(await range(), null);
});

test("text from a feed stays text", async (t) => {
  const { page } = await open(t);
  const outcome = await page.evaluate(async () => {
    const markup = "<img src=x onerror=alert(1)>";
    await feedOf(
      { sources: { [markup]: { channels: { [markup]: { label: markup, unit: markup, interval: "1s" } } } } },
      0,
    );
    feed.push([
      { source: markup, channel: markup, value: 1, quality: `Uncertain${markup}` },
      { source: markup, time: markup },
    ]);
    const { shadowRoot } = await show("dashboard", {});
    const found = [];
    for (const tab of shadowRoot.querySelectorAll("[role=tab]")) {
      tab.click();
      await element.updateComplete;
      found.push(shadowRoot.querySelectorAll("img").length, shadowRoot.textContent.includes(markup));
    }
    return [...new Set(found)];
  });
  assert.deepEqual(outcome, [0, true]);
});

test("a chart that is repainted only where it differs has the same pixels as a new one", async (t) => {
  const { page } = await open(t);
  const [strips, updated, fresh] = await page.evaluate(async () => {
    const level = (second) => Math.sin(second / 50) + Math.sin(second * second);
    await feedOf({ interval: "1s" }, 900, { "a/x": count(0, 900).map((second) => [second, level(second)]) });
    const live = await show("chart", { channels: "a/x" }, [0, 1000]);
    for (const second of count(901, 960)) {
      globalThis.clock = at(second);
      feed.push({ source: "a", channel: "x", time: at(second), value: level(second) / 2 });
      await live.updateComplete;
    }
    const pixels = (chart) => chart.shadowRoot.querySelector("canvas").toDataURL();
    return [spy.strips, pixels(live), pixels(await show("chart", { channels: "a/x" }, [0, 1000]))];
  });
  assert.ok(strips >= 50, `${strips} partial repaints`);
  assert.ok(updated === fresh);
});
