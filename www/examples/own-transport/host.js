import { Feed } from "../../dist/freshgate.inline.js";

const config = { sources: { tank: { channels: { level: { interval: "200ms", unit: "m" } } } } };
const feed = await Feed.create({ config });
document.querySelector("freshgate-chart").feed = feed;

// A channel stands in for the host's own transport: server-sent events, polling, a worker.
const { port1: sensor, port2: host } = new MessageChannel();
host.onmessage = ({ data }) => feed.push(data);

setInterval(() => {
  const time = Date.now();
  if (document.querySelector("input").checked)
    sensor.postMessage({ source: "tank", channel: "level", time, value: 2 + Math.sin(time / 5000) });
}, 200);
