// A private Mosquitto on loopback, with a TCP and a WebSocket listener.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import sparkplug from "sparkplug-payload";
import { eventually, freePort, which } from "./harness.js";

export const codec = sparkplug.get("spBv1.0");
export const CREDENTIALS = { username: "display", password: "p w" };

/** `extra` is added to its configuration. */
export async function mosquitto(t, extra = "") {
  const folder = mkdtempSync(join(tmpdir(), "freshgate-"));
  const [tcp, web, passwords, settings] = [
    await freePort(),
    await freePort(),
    join(folder, "passwords"),
    join(folder, "mosquitto.conf"),
  ];
  execFileSync(which("mosquitto_passwd"), ["-c", "-b", passwords, CREDENTIALS.username, CREDENTIALS.password]);
  writeFileSync(
    settings,
    `${extra}\npassword_file ${passwords}\nlistener ${tcp} 127.0.0.1\nlistener ${web} 127.0.0.1\nprotocol websockets\nsocket_domain ipv4\n`,
  );
  // Started by root, the broker becomes its own user before it reads these.
  for (const path of [folder, passwords]) chmodSync(path, 0o755);
  const client = ["-h", "127.0.0.1", "-p", String(tcp), "-u", CREDENTIALS.username, "-P", CREDENTIALS.password];
  let child;
  const broker = {
    url: `ws://127.0.0.1:${web}/mqtt`,
    port: tcp,
    publish: (topic, input, ...flags) =>
      execFileSync(which("mosquitto_pub"), [...client, "-q", "1", "-t", topic, "-s", ...flags], {
        input,
        stdio: "pipe",
      }),
    send: (kind, seq, metrics, timestamp = Date.now()) =>
      broker.publish(`spBv1.0/plant/${kind}`, codec.encodePayload({ timestamp, seq, metrics })),
    start: async () => (
      (child = spawn(which("mosquitto"), ["-c", settings], { stdio: "ignore" })),
      eventually(() => broker.publish("$ready", "1"))
    ),
    stop: () => (child.kill("SIGKILL"), once(child, "exit")),
    commands() {
      const listener = spawn(which("mosquitto_sub"), [...client, "-t", "spBv1.0/+/NCMD/#", "-F", "%t %x"]);
      const heard = [];
      listener.stdout.on("data", (line) => heard.push(String(line).trim().split(" ")));
      t.after(() => listener.kill());
      return heard;
    },
  };
  await broker.start();
  t.after(() => broker.stop().then(() => rmSync(folder, { recursive: true })));
  return broker;
}
