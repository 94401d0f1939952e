// The standalone page, on the demo and on real data.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { NOON, binary, data, eventually, freshgate, needsData, root } from "./harness.js";
import { inBrowser, pointAt } from "./page.js";

const open = inBrowser();
let demo;
before(async () => (demo = await freshgate(["demo"])));
after(() => demo.close());

const clockOf = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");
const says = (locator, pattern) =>
  eventually(async () => assert.match((await locator.allTextContents()).join("\n"), pattern));
const report = (page) => page.evaluate(() => document.querySelector("freshgate-dashboard").feed.report());

async function load(t, url, context) {
  const { page } = await open(t, { url, context });
  const isLoaded = () => {
    const { feed } = document.querySelector("freshgate-dashboard");
    return feed?.status === "open" && feed.report().channels.length > 0 && spy.paints.length > 0;
  };
  await eventually(() => page.evaluate(isLoaded));
  return page;
}

/** Two ways to work the same controls. The keyboard reaches each by Tab and arrow keys alone. */
const hands = {
  mouse: () => ({ press: (control) => control.click(), type: (field, text) => field.fill(text) }),
  keyboard(page) {
    const hasFocus = (control) => control.evaluate((element) => element.matches(":focus"));
    async function reach(control) {
      const isTab = (await control.getAttribute("role")) === "tab";
      const stop = isTab ? page.getByRole("tab", { selected: true }) : control;
      const isBehind = await stop.evaluate((element) =>
        Boolean(
          element.getRootNode().activeElement?.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_PRECEDING,
        ),
      );
      for (let presses = 0; !(await hasFocus(stop)); presses++) {
        assert.ok(presses < 150, "the control cannot be reached by Tab");
        await page.keyboard.press(isBehind ? "Shift+Tab" : "Tab");
      }
      for (const key of isTab ? [...Array(5).fill("ArrowLeft"), ...Array(5).fill("ArrowRight")] : [])
        if (!(await hasFocus(control))) await page.keyboard.press(key);
    }
    return {
      press: async (control) => (await reach(control), page.keyboard.press("Enter")),
      type: async (field, text) => (
        await reach(field),
        await page.keyboard.press("Control+A"),
        page.keyboard.type(text)
      ),
    };
  },
};

for (const [name, hand] of Object.entries(hands)) {
  test(`with the ${name}: which numbers can I not trust?`, async (t) => {
    const page = await load(t, demo.url);
    const { press, type } = hand(page);
    const outage = (await report(page)).channels.find((channel) => channel.id === "gateway-1/vibration").gaps[0];
    const stuck = (await report(page)).channels
      .find((channel) => channel.id === "gateway-2/vibration")
      .filledLate.find((span) => span.from > outage.from && span.to < outage.to);
    await press(page.getByText("As known at", { exact: true }));
    await type(page.getByLabel("Moment"), clockOf(stuck.from + 42_000));
    await press(page.getByRole("button", { name: "Apply" }));
    await says(page.locator(".alert"), /gateway-2 silent for 4\d s, 5 channels/);
    await says(page.locator(".alert"), /P-101 vibration silent for \d+ min, though gateway-1 is alive/);
    await press(page.getByRole("button", { name: "Untrusted only" }));
    await eventually(async () =>
      assert.deepEqual(await page.locator(".tile .state").allTextContents(), Array(6).fill("stale")),
    );
    await press(page.getByRole("button", { name: "Back to live" }));
    await says(page.locator(".chip"), /^Live$/);
  });

  test(`with the ${name}: what did P-101 do, and did the sensor or the gateway fail?`, async (t) => {
    const page = await load(t, demo.url);
    const { press, type } = hand(page);
    const outage = (await report(page)).channels.find((channel) => channel.id === "gateway-1/vibration").gaps[0];
    await press(page.getByText("Period", { exact: true }));
    await type(page.getByLabel("From"), clockOf(outage.from - 45 * 60e3));
    await type(page.getByLabel("To", { exact: true }), clockOf(outage.to + 45 * 60e3));
    await press(page.getByRole("button", { name: "Apply" }));
    await says(page.locator(".banner"), /Not live/);
    await says(page.locator(".statistics").first(), /mean [\d.]+ mm\/s over 50% of the period/);
    await press(page.getByRole("tab", { name: "Gaps" }));
    await says(page.getByRole("tabpanel").locator("tbody tr").first(), /P-101 vibration.*90 minsensor silent/);
    await press(page.getByRole("tabpanel").getByRole("button", { name: "P-101 vibration" }).first());
    await press(page.getByRole("tab", { name: "Channel" }));
    await says(page.getByRole("tabpanel"), /P-101 vibration.*Lateness.*median \d+ ms.*Duplicate[1-9]/);
  });

  test(`with the ${name}: which source made that window late, by how much, and how often?`, async (t) => {
    const page = await load(t, demo.url);
    const { press } = hand(page);
    const late = (await report(page)).windows.find((window) => window.late);
    await page.evaluate(
      (start) => (document.querySelector("freshgate-dashboard").range = { from: start - 60e3, to: start + 90e3 }),
      late.start,
    );
    const grid = page.getByRole("application", { name: /Completeness/ });
    if (name === "mouse") await pointAt(page, grid, 0.5).then(({ x, y }) => page.mouse.click(x, y));
    else await press(grid).then(() => page.keyboard.press("Shift+ArrowRight"));
    await says(
      page.getByRole("tabpanel"),
      /ready but late, 3\/3 sources.*Held up past its end: gateway-2 by 2\d s.*Debounce 3 s/,
    );
    await press(page.getByRole("button", { name: "4 h", exact: true }));
    await press(page.getByRole("tab", { name: "Sources" }));
    await eventually(async () => {
      const [, ...counts] = await page
        .getByRole("row", { name: /^gateway-2/ })
        .locator("th, td")
        .allTextContents();
      assert.ok(Number(counts[2]) >= 5 && /^2\d s$/.test(counts[4]), String(counts));
    });
  });
}

for (const colorScheme of ["light", "dark"]) {
  test(`axe finds no violation in the ${colorScheme} theme`, async (t) => {
    const page = await load(t, demo.url, { colorScheme });
    await page.evaluate(readFileSync(join(root, "node_modules/axe-core/axe.min.js"), "utf8"));
    const audit = async () =>
      assert.deepEqual(
        await page.evaluate(async () =>
          (await axe.run()).violations.map((one) => `${one.id}: ${one.nodes[0].html} ${one.nodes[0].failureSummary}`),
        ),
        [],
      );
    await audit();
    const troubled =
      (await report(page)).channels.find((channel) => channel.id === "gateway-1/pressure").gaps[0].from + 9000;
    await page.evaluate((time) => (document.querySelector("freshgate-dashboard").knownAt = time), troubled);
    for (const tab of await page.getByRole("tab").all()) await tab.click().then(audit);
    await page.getByRole("button", { name: "Table" }).click();
    await page.getByText("Period", { exact: true }).click().then(audit);
  });
}

test("nothing overflows the page from 360 to 3840 px", async (t) => {
  const page = await load(t, demo.url);
  for (const width of [360, 768, 1280, 2560, 3840]) {
    await page.setViewportSize({ width, height: 900 });
    await eventually(async () => assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width));
  }
});

test("a link restores the view, and the range exports as CSV and PNG", async (t) => {
  const first = await load(t, demo.url);
  await first.getByLabel("Search channels").fill("P-101 flow");
  await first.getByRole("application", { name: "Chart of P-101 flow" }).press("+");
  await eventually(() => first.url().includes("range"));
  const page = await load(t, first.url());
  const view = (page) => page.evaluate(() => document.querySelector("freshgate-dashboard").view);
  await eventually(async () => assert.deepEqual(await view(page), await view(first)));
  const save = async (name) =>
    readFileSync(
      await (await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name }).click()]))[0].path(),
    );
  assert.ok(Math.abs(String(await save("CSV")).match(/,gateway-1,flow,/g).length - 3600) <= 1);
  assert.equal(
    (await save("PNG")).readUInt32BE(16),
    await page
      .locator("canvas")
      .first()
      .evaluate((canvas) => canvas.width),
  );
});

test("2,000 channels are paged and searchable", async (t) => {
  const { page } = await open(t);
  await page.evaluate(async () => {
    await feedOf({ interval: "1s" }, 0);
    feed.push(
      count(0, 1999).map((index) => ({
        source: `gateway-${Math.floor(index / 30)}`,
        channel: `tag-${index}`,
        value: index,
      })),
    );
    (await show("dashboard", {})).style.width = "";
    globalThis.clock = at(240);
    feed.push(
      count(0, 1999)
        .filter((index) => index < 60 || index >= 90)
        .map((index) => ({ source: `gateway-${Math.floor(index / 30)}`, channel: `tag-${index}`, value: index })),
    );
  });
  await says(page.locator(".alert"), /^gateway-2 silent for 4 min, 30 channels$/);
  assert.equal(await page.locator(".tile").count(), 24);
  await page.getByLabel("Search channels").fill("tag-1999");
  await says(page.locator(".tile"), /^tag-1999 1999 live[^\n]*$/);
});

test("a dropped file opens, and one that cannot be read says why", async (t) => {
  const page = await load(t, demo.url);
  const drop = (text) =>
    page.evaluate((text) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "pump.csv"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }, text);
  await drop("time;flow\n01/02/2026 12:00;1,5\n");
  await says(page.locator("#message"), /pump.csv: .*`csv.dates`/);
  await page.getByText("Settings").click();
  await page.getByLabel(/Configuration/).fill('{ "csv": { "dates": "day-first" }, "timezone": "Europe/Berlin" }');
  await page.locator("#settings button").click();
  await says(page.locator(".chip"), /Recording/);
  assert.deepEqual(
    (await report(page)).channels.map(({ reading }) => [reading.value, reading.observedAt]),
    [[1.5, Date.parse("2026-02-01T11:00Z")]],
  );
});

async function agreesWithCheck(t, args) {
  const server = await freshgate(["view", ...args]);
  t.after(server.close);
  const page = await load(t, server.url);
  const inPage = await report(page);
  assert.deepEqual(inPage, JSON.parse(execFileSync(binary, ["check", "--json", ...args], { maxBuffer: 1e8 })));
  return { page, inPage };
}

test(
  "the Haridwar pump has 59 gaps on each unit, the grid names the absent one, and check agrees",
  needsData,
  async (t) => {
    const { page, inPage } = await agreesWithCheck(t, [
      join(data, "pump/haridwar.csv"),
      "--config",
      join(data, "pump/haridwar.toml"),
    ]);
    assert.deepEqual(
      inPage.channels.map((channel) => channel.gaps.length),
      Array(7).fill(59),
    );
    await page.evaluate(
      () =>
        (document.querySelector("freshgate-dashboard").range = {
          from: Date.parse("2017-04-19T00:00Z"),
          to: Date.parse("2017-04-21T00:00Z"),
        }),
    );
    await pointAt(page, page.getByRole("application", { name: /Completeness/ }), 0.5);
    await says(page.getByRole("tooltip"), /overdue, 1\/2 sources.*held up by pressure-unit/);
  },
);

test("the test bed shows its one 76 s gap with no configuration", needsData, async (t) => {
  const { inPage } = await agreesWithCheck(t, [join(data, "pump/skab_valve1_2.csv")]);
  assert.deepEqual(
    inPage.channels.map((channel) => channel.gaps.map((gap) => gap.to - gap.from)),
    Array(10).fill([76_000]),
  );
});

test("a replay at speed is never called live, and ends as check does", async (t) => {
  const server = await freshgate([
    "view",
    join(root, "examples/orders.ndjson"),
    "--config",
    join(root, "examples/orders.toml"),
    "--speed",
    "8",
  ]);
  t.after(server.close);
  const page = await load(t, server.url);
  await says(page.locator(".chip"), /Replay/);
  await says(page.locator(".chip"), /Recording/);
  assert.deepEqual(
    (await report(page)).windows.map((window) => window.readyAt),
    [NOON + 11_000, null],
  );
});

test("statistics cover the whole history as soon as it has loaded, without waiting for their beat", async (t) => {
  const { page } = await open(t, { url: demo.url, init: () => void (performance.now = () => 1) });
  await says(page.locator(".statistics"), /m³\/h over (99(\.\d)?|100)% of the period/);
});
