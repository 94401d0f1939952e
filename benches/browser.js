// The benchmarks that run in Chromium, through the public elements and Feed.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { bundle, data, freshgate, root, site, sleep } from "../tests/browser/harness.js";
import { START, frames, series } from "./data.js";
import { firstChart } from "./first-chart.js";
import { alternate, median, report, short } from "./report.js";

/** These make `performance.now()` fine enough to time one frame. */
const ISOLATION = { "cross-origin-opener-policy": "same-origin", "cross-origin-embedder-policy": "require-corp" };
const THREE_MONTHS = 7_776_000;

async function withPage(chromium, use, pages) {
  const server = await site({
    folders: { "/benches/": join(root, "benches"), "/": bundle },
    headers: ISOLATION,
    pages,
  });
  const page = await chromium.newPage({ viewport: { width: 1600, height: 1020 } });
  page.on("pageerror", (error) => console.error(error));
  await page.goto(server.url);
  await page.addStyleTag({ url: "/benches/node_modules/uplot/dist/uPlot.min.css" });
  const call = (module, name, options) =>
    page.evaluate(
      async ([module, name, options]) => (await import(`/benches/${module}.js`))[name](options),
      [module, name, options],
    );
  try {
    return await use(call, server, page);
  } finally {
    await page.context().close();
    server.close();
  }
}

/** The share of one core that all of the browser's processes use over `ms`. */
async function load(chromium, ms) {
  const session = await chromium.newBrowserCDPSession();
  const seconds = async () =>
    (await session.send("SystemInfo.getProcessInfo")).processInfo.reduce((sum, process) => sum + process.cpuTime, 0);
  const before = await seconds();
  await sleep(ms);
  return ((await seconds()) - before) / (ms / 1000);
}

const listed = (results, unit) =>
  Object.entries(results)
    .map(([name, number]) => `${name} ${short(number)} ${unit}`)
    .join(", ");

export async function repaint(chromium) {
  const pump = join(data, "pump/haridwar.csv");
  const sizes = [
    [3600, 1.5],
    [166_650, 2.5],
    [3e6, 8],
    [1e7, 20],
  ];
  const cases = sizes.flatMap(([points, target]) =>
    [false, true].map((isRough) => [`${points} points, ${isRough ? "rough" : "regular"}`, { points, isRough }, target]),
  );
  if (existsSync(pump)) cases.push(["the Haridwar pump, 45645 points", { csv: readFileSync(pump, "utf8") }]);
  for (const [name, options, target] of cases) {
    const ms = await withPage(chromium, (call) =>
      call("page-charts", "repaint", { ...options, names: ["Freshgate", "uPlot"] }),
    );
    report(`Repaint, ${name}`, listed(ms, "ms"), ms.uPlot / ms.Freshgate, target);
  }
}

export async function otherLibraries(chromium) {
  for (const points of [3600, 166_650, 3e6]) {
    const ms = await withPage(chromium, (call) =>
      call("page-charts", "repaint", { points, names: ["Freshgate", "Chart.js", "ECharts"] }),
    );
    report(`Repaint, ${points} points, regular`, listed(ms, "ms"));
  }
}

export async function wall(chromium) {
  for (const [label, span, target] of [
    ["an hour", 3600e3, 5],
    ["a minute", 60e3, 2],
  ]) {
    const run = (name) => () =>
      withPage(
        chromium,
        async (call) => (
          await call("page-charts", "wall", { name, span }),
          await sleep(3000),
          100 * (await load(chromium, 9000))
        ),
      );
    const cpu = await alternate({ Freshgate: run("Freshgate"), uPlot: run("uPlot") }, Number(process.env.ROUNDS ?? 3));
    report(`Live wall, ${label} in view`, listed(cpu, "% of a core"), cpu.uPlot / cpu.Freshgate, target);
  }
}

export async function intake(chromium) {
  const rates = await withPage(chromium, (call) => call("page-intake", "json"));
  const pair = (one, other) => `${short(rates[one])} against ${short(rates[other])} M/s`;
  report(
    "JSON frames of 500, against Perspective",
    pair("inOrder", "Perspective"),
    rates.inOrder / rates.Perspective,
    3,
  );
  report(
    "20% late and 5% twice, against in order",
    pair("disordered", "inOrder"),
    rates.disordered / rates.inOrder,
    0.6,
  );
  report("pushColumns, against JSON.parse and push", pair("columns", "parse"), rates.columns / rates.parse, 4);
}

export async function shapes(chromium) {
  const shapes = await withPage(chromium, (call) => call("page-intake", "shapes"));
  for (const { name, readings, bytes } of shapes) {
    const target = ["mapped", "Telegraf", "OPC UA"].includes(name) ? 0.5 : undefined;
    report(`Frames of 500, ${name}`, `${short(readings)} M/s, ${short(bytes)} MB/s`, bytes / shapes[0].bytes, target);
  }
}

export async function channels(chromium) {
  const rates = await withPage(chromium, (call) => call("page-intake", "channels"));
  report(
    "Cost per reading, by number of channels",
    Object.entries(rates)
      .map(([count, rate]) => `${count}: ${short(1000 / rate)} ns`)
      .join(", "),
  );
}

/** Sends `texts` to each socket as fast as it takes them, then a sentinel. */
function sendToEach(server, texts) {
  server.sockets.on("connection", async (socket) => {
    let sent = 0;
    for (const text of texts()) {
      if ((sent += text.length) < 200_000) socket.send(text);
      else await new Promise((resolve) => socket.send(text, resolve)).then(() => (sent = 0));
    }
    socket.send('{"source":"end","channel":"end","value":1}');
  });
}

export async function socket(chromium) {
  const input = frames({ count: 100_000, size: 1 }).map((frame) => frame.text);
  const rates = await withPage(
    chromium,
    (call, server) => (
      sendToEach(server, () => input),
      call("page-intake", "socket", { url: server.feedUrl, count: input.length })
    ),
  );
  report(
    "One reading per frame, against JSON.parse and push",
    `${short(1000 * rates.Freshgate)} against ${short(1000 * rates.parse)} k/s`,
    rates.Freshgate / rates.parse,
    0.8,
  );
}

export async function memory(chromium) {
  const bytes = await withPage(chromium, (call) => call("page-intake", "memory"));
  report("Memory at 10 M observations", `${short(bytes)} B each (target 20 B: ${bytes <= 20 ? "met" : "MISSED"})`);
}

export async function backfill(chromium) {
  const seconds = await withPage(chromium, (call) => call("page-intake", "backfillOrders"));
  const worst = Math.max(...Object.values(seconds)) / seconds["in order"];
  report(
    "Three months at 1 Hz",
    `${listed(seconds, "s")}; at worst ${short(worst)}x the in-order time (target 3x: ${worst <= 3 ? "met" : "MISSED"})`,
  );

  const { times, values } = series(THREE_MONTHS, false);
  const first = Math.floor(Date.now() / 1000) * 1000 - THREE_MONTHS * 1000 - START;
  function* parts(row) {
    for (let start = 0; start < THREE_MONTHS; start += 5000)
      yield Array.from(times.subarray(start, start + 5000), (time, index) =>
        row(time + first, values[0][start + index].toFixed(2)),
      ).join("\n");
  }
  const show = (what, { tasks, seconds }) =>
    report(`Three months ${what}`, `${short(seconds)} s; tasks over 50 ms: ${tasks.join(", ") || "none"}`);
  show(
    "over a socket",
    await withPage(chromium, (call, server) => {
      sendToEach(server, () => parts((time, value) => `{"source":"a","channel":"x","time":${time},"value":${value}}`));
      return call("page-intake", "longTasks", { url: server.feedUrl, count: THREE_MONTHS });
    }),
  );
  const pages = { "/months.csv": ["time,source,x", ...parts((time, value) => `${time},a,${value}`)].join("\n") };
  show(
    "as a file",
    await withPage(
      chromium,
      (call) => call("page-intake", "longTasks", { file: "/months.csv", count: THREE_MONTHS }),
      pages,
    ),
  );
}

export async function startAndIdle(chromium) {
  const blank = await withPage(chromium, async () => (await sleep(1000), load(chromium, 4000)));
  for (const [name, args] of [
    ["demo", ["demo"]],
    ["recording", ["view", join(root, "examples/orders.ndjson")]],
  ]) {
    const server = await freshgate(args);
    const visit = (ms) =>
      withPage(chromium, async (call, _, page) => {
        const at = await firstChart(page, server.url);
        return ms ? sleep(2000).then(() => load(chromium, ms)) : at;
      });
    const times = [await visit(), await visit(), await visit()];
    report(
      `The ${name}`,
      `first chart ${short(median(times))} ms after navigation, then ${short(100 * (await visit(6000)))}% of a core (a blank page: ${short(100 * blank)}%)`,
    );
    await server.close();
  }
}

export function size() {
  const kilobytes = (...files) =>
    files.reduce((sum, file) => sum + gzipSync(readFileSync(file), { level: 9 }).length, 0) / 1000;
  const own = kilobytes(join(bundle, "freshgate.js"), join(bundle, "freshgate.wasm"));
  const echarts = kilobytes(join(root, "benches/node_modules/echarts/dist/echarts.min.js"));
  report(
    "Bundle, gzipped",
    `${short(own)} kB, ECharts ${short(echarts)} kB (target 350 kB: ${own <= 350 ? "met" : "MISSED"})`,
  );
}
