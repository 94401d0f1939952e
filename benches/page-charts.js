// In the page: each library drawing the same data, set up as its own documentation advises for speed.
import { Feed } from "/freshgate.js";
import uPlot from "/benches/node_modules/uplot/dist/uPlot.esm.js";
import { generator, series } from "./data.js";
import { alternate } from "./report.js";

const COLOURS = ["#2f62a3", "#2b8270", "#7a55a3"];
/** The legend is DOM above the canvas, so an element this much taller has the same canvas as its peer. */
const LEGEND = 29;
const IDS = ["a/0", "a/1", "a/2"];
const box = (width, height) =>
  Object.assign(document.body.appendChild(document.createElement("div")), {
    style: `float:left;width:${width}px;height:${height}px`,
  });
/** Reading a pixel back makes the browser finish rasterising. */
const finish = (canvas) => canvas.getContext("2d").getImageData(0, 0, 1, 1);

/** The peers break a line only at a null, so they get one in each gap. */
function withNulls({ times, values, interval }) {
  if (times.every((time, index) => !index || time - times[index - 1] <= 3 * interval)) return [times, ...values];
  const columns = [[], ...values.map(() => [])];
  times.forEach((time, index) => {
    if (time - times[index - 1] > 3 * interval)
      columns.forEach((column, line) => column.push(line ? null : times[index - 1] + 1));
    columns.forEach((column, line) => column.push(line ? values[line - 1][index] : time));
  });
  return columns;
}

const newUPlot = (width, height, columns) =>
  new uPlot(
    {
      width,
      height,
      ms: 1,
      legend: { show: false },
      series: [{}, ...COLOURS.map((stroke) => ({ stroke, width: 1, points: { show: false } }))],
    },
    columns,
    box(width, height),
  );

function newChart(feed, width, height, attributes) {
  const chart = Object.assign(document.createElement("freshgate-chart"), {
    feed,
    style: `height:${height}px`,
    ...attributes,
  });
  return box(width, height).appendChild(chart);
}

const libraries = {
  async Freshgate({ times, values, interval, isLate }) {
    const feed = await Feed.create({
      config: { interval: `${interval}ms`, window: "1h", memory: "1GB" },
      now: () => times.at(-1),
    });
    for (const late of [false, true]) {
      const pick = (column) => column.filter((_, index) => Boolean(isLate?.[index]) === late);
      IDS.forEach((id, line) => feed.pushColumns(id, pick(times), pick(values[line])));
    }
    const chart = newChart(feed, 1600, 400 + LEGEND, { channels: IDS.join() });
    await chart.updateComplete;
    const canvas = chart.shadowRoot.querySelector("canvas");
    if (canvas.width !== 1600 || canvas.height !== 400)
      throw new Error(`the canvas is ${canvas.width} by ${canvas.height}`);
    return async (from, to) => ((chart.range = { from, to }), await chart.updateComplete, finish(canvas));
  },
  uPlot(data) {
    const plot = newUPlot(1600, 400, withNulls(data));
    return async (min, max) => (
      plot.batch(() => plot.setScale("x", { min, max })),
      await undefined,
      finish(plot.ctx.canvas)
    );
  },
  async "Chart.js"(data) {
    await import("/benches/node_modules/chart.js/dist/chart.umd.js");
    const [times, ...lines] = withNulls(data);
    const canvas = Object.assign(box(1600, 400).appendChild(document.createElement("canvas")), {
      width: 1600,
      height: 400,
    });
    const datasets = lines.map((line, index) => ({
      data: Array.from(times, (x, at) => ({ x, y: line[at] })),
      borderColor: COLOURS[index],
      borderWidth: 1,
      pointRadius: 0,
    }));
    const plugins = { legend: { display: false }, decimation: { enabled: true, algorithm: "min-max" } };
    const scales = { x: { type: "linear", ticks: { maxRotation: 0, sampleSize: 1 } } };
    const chart = new Chart(canvas, {
      type: "line",
      data: { datasets },
      options: { responsive: false, animation: false, parsing: false, normalized: true, plugins, scales },
    });
    return (min, max) => (Object.assign(chart.options.scales.x, { min, max }), chart.update("none"), finish(canvas));
  },
  async ECharts(data) {
    const echarts = await import("/benches/node_modules/echarts/dist/echarts.esm.min.js");
    const [times, ...lines] = withNulls(data);
    const chart = echarts.init(box(1600, 400));
    const packed = (line) =>
      Float64Array.from({ length: 2 * times.length }, (_, at) => (at % 2 ? (line[at >> 1] ?? NaN) : times[at >> 1]));
    const series = lines.map((line) => ({
      type: "line",
      data: packed(line),
      dimensions: ["x", "y"],
      sampling: "minmax",
      showSymbol: false,
      silent: true,
      lineStyle: { width: 1 },
    }));
    chart.setOption({
      animation: false,
      xAxis: { type: "time" },
      yAxis: { scale: true },
      dataZoom: { type: "inside" },
      series,
    });
    return (startValue, endValue) => (
      chart.dispatchAction({ type: "dataZoom", startValue, endValue }),
      chart.getZr().refreshImmediately(),
      finish(chart.getDom().querySelector("canvas"))
    );
  },
};

function fromCsv(text) {
  const rows = text
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => line.split(","))
    .filter((cells) => cells[1]);
  return {
    times: Float64Array.from(rows, (cells) => Date.parse(cells[0])),
    values: [1, 2, 4].map((column) => Float64Array.from(rows, (cells) => cells[column])),
    interval: 600_000,
  };
}

/** The median milliseconds to show 80 to 100% of the data. */
export async function repaint({ points, isRough, csv, names }) {
  const data = csv ? fromCsv(csv) : series(Math.round(points / 3), isRough);
  const [first, length] = [data.times[0], data.times.at(-1) - data.times[0]];
  const contestants = {};
  for (const name of names) {
    const show = await libraries[name](data);
    const random = generator(1);
    contestants[name] = async () => {
      await new Promise(requestAnimationFrame);
      const began = performance.now();
      await show(Math.round(first + 0.1 * length * random()), Math.round(first + length - 0.1 * length * random()));
      return performance.now() - began;
    };
  }
  await alternate(contestants, names.length > 2 ? 3 : 30);
  return alternate(contestants, names.length > 2 ? 11 : 61);
}

/** Starts 24 charts of 3 channels, fed one JSON frame ten times a second. One reading in 50 comes a second late. */
export async function wall({ name, span }) {
  const [random, steps] = [generator(2), span / 100];
  const level = (channel, time) => 30 * (channel % 3) + 12 * Math.sin(time / (span / 9) + channel) + 6 * random();
  let time = Math.floor(Date.now() / 100) * 100;
  const times = Float64Array.from({ length: steps }, (_, index) => time - (steps - 1 - index) * 100);
  const channels = Array.from({ length: 72 }, (_, channel) => times.map((time) => level(channel, time)));
  const thirds = Array.from({ length: 24 }, (_, chart) => [0, 1, 2].map((line) => 3 * chart + line));
  let take;
  if (name === "Freshgate") {
    const feed = await Feed.create({ config: { interval: "100ms", stale: "5s" } });
    channels.forEach((values, channel) => feed.pushColumns(`a/${channel}`, times, values));
    thirds.forEach((ids) =>
      newChart(feed, 400, 140 + LEGEND, { channels: ids.map((id) => `a/${id}`).join(), span: `${span}ms` }),
    );
    take = (frame) => feed.push(frame);
  } else {
    // Typed arrays with room to grow, so that sliding the window copies nothing.
    const [xs, ...ys] = [times, ...channels].map((column) =>
      Float64Array.from({ length: steps + 3000 }, (_, index) => column[index] ?? 0),
    );
    const inView = (ids, end) => [xs, ...ids.map((id) => ys[id])].map((column) => column.subarray(end - steps, end));
    const plots = thirds.map((ids) => newUPlot(400, 140, inView(ids, steps)));
    let end = steps;
    take = (frame) => {
      ys.forEach((column) => (column[end] = column[end - 1]));
      xs[end++] = time;
      for (const reading of JSON.parse(frame)) ys[reading.channel][(reading.time - times[0]) / 100] = reading.value;
      plots.forEach((plot, index) => plot.setData(inView(thirds[index], end)));
    };
  }
  const held = Array.from({ length: 10 }, () => []);
  setInterval(() => {
    time += 100;
    const readings = held.shift();
    held.push([]);
    channels.forEach((_, channel) =>
      (random() < 0.02 ? held[9] : readings).push({
        source: "a",
        channel: String(channel),
        time,
        value: Math.round(level(channel, time) * 100) / 100,
      }),
    );
    take(JSON.stringify(readings));
  }, 100);
}
