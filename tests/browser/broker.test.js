// The server on a real broker, with Eclipse Tahu's edge node and MQTT.js as publishers.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { test } from "node:test";
import mqtt from "mqtt";
import sparkplug from "sparkplug-client";
import { CREDENTIALS, mosquitto } from "./broker.js";
import { gate } from "./gate.js";
import { eventually, sleep } from "./harness.js";

const address = (port) => `mqtt://127.0.0.1:${port}`;
const metric = (name, value, more) => ({ name, type: "Double", value, ...more });

/** A server on `broker`, once it has subscribed. `port` may lead there by another way. */
async function subscriber(t, broker, config = {}, port = broker.port) {
  const server = await gate(t, { ...config, mqtt: { ...CREDENTIALS, ...config.mqtt } }, {}, ["--mqtt", address(port)]);
  server.channel = async (id) => (await server.report()).channels.find((channel) => channel.id === id);
  server.reads = (id, value, state) =>
    eventually(async () => {
      const { reading } = await server.channel(id);
      assert.deepEqual([reading.value, reading.state], [value, state], id);
    });
  let pings = 0;
  /** Resolves once a value with no time passes as live, which it does only after any backlog. */
  server.catchUp = () => {
    const id = `ping/${++pings}`;
    return eventually(async () => (broker.publish(id, "1"), (await server.channel(id))?.counts.stored > 0), 30_000);
  };
  await server.catchUp();
  return server;
}

async function publisher(t, broker) {
  const client = await mqtt.connectAsync(address(broker.port), CREDENTIALS);
  t.after(() => client.end(true));
  return client;
}

/** Passes bytes on to `port` and back, each way after `ms`. */
async function slowLink(t, port, ms) {
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on("data", (bytes) => setTimeout(() => to.write(bytes), ms));
      from.on("error", () => {}).on("close", () => to.destroy());
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  return server.address().port;
}

test("an edge node that compresses, is asked for its birth, drops a device and stops", async (t) => {
  const broker = await mosquitto(t);
  const node = sparkplug.newClient({
    serverUrl: address(broker.port),
    ...CREDENTIALS,
    groupId: "plant",
    edgeNode: "edge",
    clientId: "edge",
    publishDeath: true,
  });
  t.after(() => node.client.end(true));
  const payload = (...metrics) => ({ timestamp: Date.now(), metrics });
  const beBorn = () => {
    node.publishNodeBirth(payload(metric("level", 1), metric("steady", 7)));
    node.publishDeviceBirth("pump", payload(metric("flow", 2)));
  };
  node.on("ncmd", ({ metrics }) => metrics[0].name === "Node Control/Rebirth" && beBorn());
  await once(node, "birth");
  beBorn();

  const server = await subscriber(t, broker, { mqtt: { rebirth: true } });
  node.publishNodeData(payload(metric("level", 1)));
  await server.reads("plant.edge/steady", 7, "live");
  for (const [value, algorithm] of ["DEFLATE", "GZIP"].entries()) {
    node.publishDeviceData("pump", payload(metric("flow", value)), { compress: true, algorithm });
    await server.reads("plant.edge.pump/flow", value, "live");
  }
  node.publishNodeBirth(payload(metric("level", 3)));
  await server.reads("plant.edge/level", 3, "live");
  await server.reads("plant.edge/steady", 7, "stale");
  await server.reads("plant.edge.pump/flow", 1, "stale");
  node.stop();
  await server.reads("plant.edge/level", 3, "stale");
  assert.equal((await server.report()).rejected, 0);
});

test("Sparkplug data that is queued during a restart is stored as history, by the aliases from before", async (t) => {
  const broker = await mosquitto(t);
  const server = await subscriber(t, broker);
  broker.send("NBIRTH/edge", 0, [metric("level", 1, { alias: 1 }), metric("steady", 7, { alias: 2 })]);
  await server.reads("plant.edge/level", 1, "live");
  const change = (seq) => broker.send("NDATA/edge", seq, [{ alias: 1, type: "Double", value: seq + 1 }]);
  await server.restart(() => [1, 2].forEach(change));
  await server.reads("plant.edge/level", 3, "stale");
  await server.catchUp();
  change(3);
  await server.reads("plant.edge/level", 4, "live");
  assert.equal((await server.channel("plant.edge/level")).counts.stored, 4);

  // The server's own timer gives up on a message that was skipped.
  broker.send("NDATA/edge", 5, [{ alias: 2, type: "Double", value: 8 }]);
  await server.reads("plant.edge/level", 4, "stale");
  await server.reads("plant.edge/steady", 8, "live");
});

test("a message past the limit is skipped, acknowledged and counted", async (t) => {
  const broker = await mosquitto(t);
  const server = await subscriber(t, broker);
  broker.publish("camera/image", Buffer.alloc(18 << 20, "x"));
  await server.catchUp();
  assert.match((await server.report()).rejections[0].cause, /16 MiB/);
  await server.restart(0);
  await server.catchUp();
  assert.equal((await server.report()).rejected, 1);
});

for (const [qos, settings] of [
  [0, "queue_qos0_messages true"],
  [1, "max_inflight_messages 1"],
  [1, "max_inflight_messages 20"],
  [1, "max_inflight_messages 0"],
]) {
  test(`with ${settings} and a slow link, no queued value passes as new and no live one is lost`, async (t) => {
    const broker = await mosquitto(t, settings);
    const server = await subscriber(t, broker, {}, await slowLink(t, broker.port, 25));
    const client = await publisher(t, broker);
    await server.restart(async () => {
      for (let count = 0; count < 70; count++) await client.publishAsync("hall/queued", "1", { qos });
      await client.publishAsync("hall/last", JSON.stringify({ value: 1, time: Date.now() }), { qos });
    });
    // This feed is never quiet for a round trip, except where one message at a time is all that the link can carry.
    const busy = setInterval(() => client.publish("hall/busy", "1", { qos }), settings.endsWith(" 1") ? 200 : 10);
    t.after(() => clearInterval(busy));
    await eventually(() => server.channel("hall/last").then(Boolean), 30_000);
    await eventually(async () => (await server.channel("hall/busy")).counts.stored > 0, 15_000);
    for (let count = 0; count < 30; count++, await sleep(10)) client.publish(`live/${count}`, "1", { qos });
    const stored = async (source) =>
      (await server.report()).channels.filter(({ id, counts }) => id.startsWith(source) && counts.stored).length;
    await eventually(async () => assert.equal(await stored("live/"), 30));
    assert.equal(await stored("hall/queued"), 0);
  });
}

test("a valve that moved during a restart is never shown in its old state, and its new one holds once its gateway is heard", async (t) => {
  const broker = await mosquitto(t);
  const server = await subscriber(t, broker, { sources: { tank: { heartbeat: "1m", mode: "on-change" } } });
  const beat = () => broker.publish("beats", JSON.stringify({ type: "heartbeat", source: "tank" }));
  broker.publish("tank/valve", "1");
  await server.reads("tank/valve", 1, "live");
  await server.restart(() => (broker.publish("tank/valve", "0"), beat()));
  await server.catchUp();
  await server.reads("tank/valve", 1, "stale");
  beat();
  await server.reads("tank/valve", 0, "live");
});

test("a value that waited in the socket through a pause does not pass as new", async (t) => {
  const broker = await mosquitto(t);
  const server = await subscriber(t, broker);
  server.signal("SIGSTOP");
  broker.publish("hall/waited", "2");
  await sleep(3000);
  server.signal("SIGCONT");
  await server.catchUp();
  assert.equal((await server.channel("hall/waited")).counts.stored, 0);
});

test("after a restart, a damaged message still ends the trust in what its topic had carried", async (t) => {
  const broker = await mosquitto(t);
  const server = await subscriber(t, broker, { sources: { tank: { heartbeat: "1m", mode: "on-change" } } });
  const message = JSON.stringify({ source: "tank", channel: "valve", value: 1, time: Date.now() });
  broker.publish("gateway/out", message);
  await server.reads("tank/valve", 1, "live");
  await server.restart(0);
  await server.catchUp();
  await server.reads("tank/valve", 1, "live");
  broker.publish("gateway/out", message.slice(0, -9));
  await server.reads("tank/valve", 1, "stale");
});

test("subscriptions end when their topics leave the configuration", async (t) => {
  const broker = await mosquitto(t);
  const server = await subscriber(t, broker);
  const narrow = { mqtt: { ...CREDENTIALS, topics: ["ping/+", "$share/gates/plant/{source}/{channel}/value"] } };
  await server.restart(() => broker.publish("old/queued", "1"), narrow);
  await server.catchUp();
  await server.restart(0, narrow);
  await server.catchUp();
  broker.publish("old/live", "1");
  broker.publish("plant/p1/flow/value", "31");
  await eventually(async () => assert.equal((await server.channel("p1/flow")).reading.value, 31));
  const { channels, notices } = await server.report();
  assert.deepEqual(
    channels.filter(({ id }) => id.startsWith("old")),
    [],
  );
  assert.deepEqual(
    notices.filter((notice) => notice.includes("mqtt.topics")),
    [],
    "the broker no longer sends them",
  );
});
