// MQTT and Sparkplug B from a real broker, published by clients that we did not write.
import assert from "node:assert/strict";
import { connect } from "node:net";
import { test } from "node:test";
import { CREDENTIALS, codec, mosquitto } from "./broker.js";
import { eventually, site, sleep } from "./harness.js";
import { inBrowser } from "./page.js";

const open = inBrowser();

async function watch(t, broker, mqtt, config) {
  const { page } = await open(t);
  await page.evaluate(
    async (options) => ((globalThis.feed = await Feed.create(options)), void (await show("dashboard", {}))),
    { url: broker.url, config: { ...config, mqtt: { ...CREDENTIALS, ...mqtt } } },
  );
  const status = (expected) =>
    eventually(async () => assert.equal(await page.evaluate(() => feed.status), expected), 20_000);
  const reads = (id, ...expected) =>
    eventually(async () =>
      assert.deepEqual(
        await page.evaluate(
          (id) => ["value", "state", "reason"].map((key) => feed.reading(id)[key]).filter((part) => part !== undefined),
          id,
        ),
        expected,
      ),
    );
  return { page, status, reads };
}

test("topics become channels, retained values are never fresh, and the page rides out a broker restart", async (t) => {
  const broker = await mosquitto(t);
  broker.publish("plant/p1/flow", "31", "-r");
  broker.publish("plant/p1/level", JSON.stringify({ value: 2, time: Date.now() - 3600e3 }), "-r");
  const { status, reads } = await watch(t, broker, { topics: ["plant/{source}/{channel}"] }, { interval: "1s" });
  await reads("p1/level", 2, "stale", "source-silent");
  await reads("p1/flow", null, "unknown");
  broker.publish("plant/p1/flow", "32");
  await reads("p1/flow", 32, "live");
  await broker.stop();
  await reads("p1/flow", 32, "stale", "disconnected");
  await broker.start();
  await status("open");
  broker.publish("plant/p1/flow", "33");
  await reads("p1/flow", 33, "live");
});

test("wrong credentials are named", async (t) => {
  const { page } = await watch(t, await mosquitto(t), { password: "wrong" });
  await page.getByText("check `mqtt.username` and `mqtt.password`").waitFor();
});

test("Sparkplug: births, aliases, signed integers, history, nulls, quality, deaths and a restart", async (t) => {
  const broker = await mosquitto(t);
  const { page, status, reads } = await watch(t, broker, {});
  const bdSeq = (value) => ({ name: "bdSeq", type: "Int64", value });
  const birth = (number, value) =>
    broker.send("NBIRTH/edge", 0, [
      bdSeq(number),
      { name: "Temp", alias: 1, type: "Int8", value, timestamp: Date.now() - 86400e3 },
    ]);
  await status("open");
  birth(4, -1);
  broker.send("DBIRTH/edge/pump", 1, [
    {
      name: "Motor/Flow",
      alias: 2,
      type: "Float",
      value: 4.2,
      properties: { engUnit: { type: "String", value: "l/s" } },
    },
  ]);
  await reads("plant.edge/Temp", -1, "live");
  await page.getByText("4.2 l/s").first().waitFor();

  broker.send("NDATA/edge", 2, [
    { alias: 1, type: "Int8", value: -100 },
    { alias: 1, type: "Int8", value: 55, isHistorical: true, timestamp: Date.now() - 60e3 },
  ]);
  await reads("plant.edge/Temp", -100, "live");
  broker.send("DDATA/edge/pump", 3, [{ alias: 2, type: "Float", value: null, isNull: true }]);
  await reads("plant.edge.pump/Motor/Flow", 4.2, "stale", "bad-quality");
  broker.send("DDATA/edge/pump", 4, [
    { alias: 2, type: "Float", value: 9, properties: { Quality: { type: "Int32", value: 500 } } },
  ]);
  await eventually(
    async () => (await page.evaluate(() => feed.reading("plant.edge.pump/Motor/Flow").status)) === "Stale",
  );

  broker.send("NDEATH/edge", undefined, [bdSeq(3)], Date.now() - 60e3);
  broker.send("DDATA/edge/pump", 5, [{ alias: 2, type: "Float", value: 5 }]);
  await reads("plant.edge.pump/Motor/Flow", 5, "live");
  await reads("plant.edge/Temp", -100, "live");
  broker.send("NDEATH/edge", undefined, [bdSeq(4)], Date.now() - 86400e3);
  await reads("plant.edge/Temp", -100, "stale", "source-silent");
  await reads("plant.edge.pump/Motor/Flow", 5, "stale", "source-silent");
  birth(5, 7);
  await reads("plant.edge/Temp", 7, "live");
  await reads("plant.edge.pump/Motor/Flow", 5, "stale", "source-silent");

  await broker.stop();
  await reads("plant.edge/Temp", 7, "stale", "disconnected");
  await broker.start();
  await status("open");
  await reads("plant.edge/Temp", 7, "stale", "disconnected");
  birth(6, 8);
  await reads("plant.edge/Temp", 8, "live");
});

test("a late joiner says so, and asks for a birth only when configured to", async (t) => {
  const broker = await mosquitto(t);
  const commands = broker.commands();
  for (const rebirth of [false, true]) {
    const { page, status } = await watch(t, broker, { rebirth });
    await status("open");
    broker.send("NDATA/edge", 9, [{ alias: 1, type: "Double", value: 1 }]);
    await eventually(async () =>
      assert.match(
        await page.evaluate(() => feed.report().notices[0]),
        /plant.edge was born before this listener joined/,
      ),
    );
    await sleep(300);
    await eventually(() => commands.length === Number(rebirth));
  }
  const [{ name, value }] = codec.decodePayload(Buffer.from(commands[0][1], "hex")).metrics;
  assert.deepEqual([commands[0][0], name, value], ["spBv1.0/plant/NCMD/edge", "Node Control/Rebirth", true]);
});

test("a page passes over a message of any size, and gives up on one that was skipped", async (t) => {
  const broker = await mosquitto(t);
  // Mosquitto's own WebSocket listener drops a client rather than send it this much.
  const bridge = await site();
  t.after(bridge.close);
  bridge.sockets.on("connection", (socket) => {
    const stream = connect(broker.port, "127.0.0.1").on("error", () => {});
    const pieces = [];
    const sendAsOneFrame = setTimeout(() => pieces.length && socket.send(Buffer.concat(pieces.splice(0))), 100);
    stream.on("data", (piece) => (pieces.push(piece), sendAsOneFrame.refresh()));
    socket.on("message", (bytes) => stream.write(bytes)).on("close", () => stream.destroy());
  });
  const { page, status, reads } = await watch(t, { url: bridge.feedUrl }, {});
  await status("open");
  broker.publish("camera/image", Buffer.alloc(34 << 20, "x"));
  const metric = (name, value) => ({ name, type: "Double", value });
  broker.send("NBIRTH/edge", 0, [metric("a", 1), metric("b", 1)]);
  await reads("plant.edge/b", 1, "live");
  assert.equal(await page.evaluate(() => feed.report().rejected), 1);
  broker.send("NDATA/edge", 2, [metric("a", 2)]);
  await reads("plant.edge/b", 1, "stale", "source-silent");
  await reads("plant.edge/a", 2, "live");
});
