// In the page: how fast readings go in, and what they cost to keep.
import { Feed, diagnostics } from "/freshgate.js";
import { START, frames, generator, series } from "./data.js";
import { alternate } from "./report.js";

const READINGS = 500_000;

/** Millions of readings a second. */
async function rate(count, run) {
  const began = performance.now();
  await run();
  return count / (performance.now() - began) / 1000;
}

const total = (input) => input.reduce((sum, frame) => sum + frame.length, 0);

/** With no interval declared, so inference, gaps and the gate all do their work. */
const folding =
  (input, config, id = "gateway-0/tag-0") =>
  async () => {
    let now = START;
    const feed = await Feed.create({ now: () => now, config });
    const result = await rate(total(input), () => input.forEach((frame) => ((now = frame.now), feed.push(frame.text))));
    if (feed.reading(id).state === "unknown") throw new Error("nothing was folded");
    feed.close();
    return result;
  };

function keep(columns, { channel, time, value }) {
  const column = columns.get(channel) ?? columns.set(channel, [[], []]).get(channel);
  column[0].push(time);
  column[1].push(value);
}

const parsing = (input) => () => {
  const columns = new Map();
  return rate(total(input), () =>
    input.forEach((frame) => JSON.parse(frame.text).forEach((reading) => keep(columns, reading))),
  );
};

export async function json() {
  const { default: perspective } =
    await import("/benches/node_modules/@perspective-dev/client/dist/esm/perspective.inline.js");
  const client = await perspective.worker();
  const [inOrder, disordered] = [frames({ count: READINGS }), frames({ count: READINGS, late: 0.2, twice: 0.05 })];
  const { times, values } = series(READINGS / 50, true);
  async function Perspective() {
    const table = await client.table({ source: "string", channel: "string", time: "datetime", value: "float" });
    const result = await rate(READINGS, () =>
      Promise.all(inOrder.map((frame) => table.update(frame.text, { format: "json" }))).then(() => table.size()),
    );
    if ((await table.size()) !== READINGS) throw new Error("Perspective lost rows");
    await table.delete();
    return result;
  }
  async function columns() {
    let now = START;
    const feed = await Feed.create({ now: () => now });
    const ids = Array.from({ length: 50 }, (_, channel) => `gateway-${channel % 5}/tag-${channel}`);
    const result = await rate(READINGS, () => {
      for (let start = 0; start < times.length; start += 500) {
        now = times[start + 499];
        ids.forEach((id) =>
          feed.pushColumns(id, times.subarray(start, start + 500), values[0].subarray(start, start + 500)),
        );
      }
    });
    feed.close();
    return result;
  }
  return alternate(
    { inOrder: folding(inOrder), disordered: folding(disordered), Perspective, columns, parse: parsing(inOrder) },
    7,
  );
}

/** For each shape, millions of readings and megabytes a second. */
export async function shapes() {
  const each = (reshape) => (readings) => JSON.stringify(readings.map(reshape));
  const writers = {
    plain: JSON.stringify,
    "ISO times": each((one) => ({ ...one, time: new Date(one.time) })),
    "more members": each((one) => ({ ...one, quality: "Good", revision: 0, unit: "bar" })),
    "line protocol": (readings) =>
      readings.map((one) => `${one.source} ${one.channel}=${one.value} ${one.time}`).join("\n"),
    mapped: each((one) => ({ dev: one.source, tag: one.channel, at: one.time, v: one.value })),
    Telegraf: each((one) => ({ name: one.source, fields: { [one.channel]: one.value }, timestamp: one.time })),
    "OPC UA": each((one) => ({
      MessageType: "ua-data",
      PublisherId: one.source,
      Messages: [
        {
          DataSetWriterId: 1,
          Timestamp: new Date(one.time),
          Payload: { [one.channel]: { Value: one.value, SourceTimestamp: new Date(one.time) } },
        },
      ],
    })),
  };
  const configs = { mapped: { mapping: { source: "dev", channel: "tag", time: "at", value: "v" } } };
  const ids = { "OPC UA": "gateway-0.1/tag-0" };
  const inputs = Object.entries(writers).map(([name, write]) => [name, frames({ count: READINGS, write })]);
  const rates = await alternate(
    Object.fromEntries(inputs.map(([name, input]) => [name, folding(input, configs[name], ids[name])])),
    5,
  );
  const bytesEach = (input) => input.reduce((sum, frame) => sum + frame.text.length, 0) / total(input);
  return inputs.map(([name, input]) => ({ name, readings: rates[name], bytes: rates[name] * bytesEach(input) }));
}

export function channels() {
  return alternate(
    Object.fromEntries(
      [10, 100, 1000, 10_000].map((channels) => [channels, folding(frames({ count: 2_000_000, channels }))]),
    ),
    3,
  );
}

/** Each contestant's server sends `count` single readings, then a sentinel from source `end`. */
export function socket({ url, count }) {
  async function Freshgate() {
    const feed = await Feed.create({ url });
    const result = await rate(count, async () => {
      while (feed.reading("end/end").observedAt === null) await new Promise((resolve) => setTimeout(resolve, 10));
    });
    feed.close();
    return result;
  }
  async function parse() {
    const [columns, socket] = [new Map(), new WebSocket(url)];
    socket.onmessage = ({ data }) => keep(columns, JSON.parse(data));
    const result = await rate(count, async () => {
      while (!columns.has("end")) await new Promise((resolve) => setTimeout(resolve, 10));
    });
    socket.close();
    return result;
  }
  return alternate({ Freshgate, parse }, 5);
}

/** Bytes per observation at ten million, drawn once so that the pyramid exists. One in five comes late. */
export async function memory() {
  const [random, { times, values }] = [generator(3), series(2_500_000, true)];
  let now = START;
  const feed = await Feed.create({ now: () => now });
  const chart = Object.assign(document.body.appendChild(document.createElement("freshgate-chart")), {
    feed,
    span: "all",
  });
  await chart.updateComplete;
  const before = diagnostics.liveBytes();
  for (let start = 0; start < times.length; start += 100) {
    const isLate = Array.from({ length: 100 }, () => random() < 0.2);
    now = times[start + 99];
    for (const late of [false, true]) {
      const pick = (column) => column.subarray(start, start + 100).filter((_, index) => isLate[index] === late);
      for (const channel of [0, 1, 2, 3]) feed.pushColumns(`a/${channel}`, pick(times), pick(values[channel % 3]));
    }
  }
  await chart.updateComplete;
  if (feed.report().notLoaded.length) throw new Error("history was evicted");
  return (diagnostics.liveBytes() - before) / 1e7;
}

/** Seconds to fold three months at 1 Hz in batches of 5,000: as it happened, and as backfill into a live channel. */
export async function backfillOrders() {
  const { times, values } = series(7_776_000, false);
  const starts = Array.from({ length: Math.ceil(times.length / 5000) }, (_, batch) => batch * 5000);
  const random = generator(4);
  const run = (order, isLive) => async () => {
    let now = times.at(-1) + 1000;
    const feed = await Feed.create({
      config: { sources: { a: { channels: { x: { interval: "1s" } } } } },
      now: () => now,
    });
    const began = performance.now();
    for (const start of order) {
      now = isLive ? now + 20 : times[Math.min(start + 4999, times.length - 1)];
      if (isLive && now % 1000 === 20) feed.pushColumns("a/x", [now - 20], [1]);
      feed.pushColumns("a/x", times.subarray(start, start + 5000), values[0].subarray(start, start + 5000));
    }
    feed.reading("a/x");
    feed.close();
    return (performance.now() - began) / 1000;
  };
  const shuffled = starts
    .map((start) => [random(), start])
    .sort((one, other) => one[0] - other[0])
    .map((one) => one[1]);
  return alternate(
    {
      "in order": run(starts, false),
      "oldest first": run(starts, true),
      "newest first": run(starts.toReversed(), true),
      shuffled: run(shuffled, true),
    },
    3,
  );
}

/** Takes in a socket or a file under a dashboard, and returns the tasks over 50 ms and the seconds it took. */
export async function longTasks({ url, file, count }) {
  const blob = file && (await (await fetch(file)).blob());
  const { promise: address, resolve: connect } = Promise.withResolvers();
  const feed = await Feed.create({ url: url && (() => address), config: { interval: "1s" } });
  const dashboard = Object.assign(document.body.appendChild(document.createElement("freshgate-dashboard")), {
    feed,
    span: "all",
  });
  await dashboard.updateComplete;
  // Mounting is timed as part of the start, so its task must end first.
  await new Promise((resolve) => setTimeout(resolve, 200));
  connect(url);
  const [tasks, began] = [[], performance.now()];
  new PerformanceObserver((list) => tasks.push(...list.getEntries().map((task) => Math.round(task.duration)))).observe({
    type: "longtask",
  });
  if (blob) await feed.load(blob);
  else while (feed.reading("end/end").observedAt === null) await new Promise((resolve) => setTimeout(resolve, 50));
  const seconds = (performance.now() - began) / 1000;
  await new Promise((resolve) => setTimeout(resolve, 12_000));
  const result = { tasks: [...tasks], seconds };
  if (feed.summary("a/x", { from: 0, to: Date.now() }).count !== count) throw new Error("readings are missing");
  return result;
}
