// An on-change gateway's first snapshot, and its steady load afterwards, at two numbers of channels.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { binary } from "../tests/browser/harness.js";
import { START } from "./data.js";
import { alternate, report, short } from "./report.js";

const HOUR = 3_600_000;
const line = (channel, time, received) =>
  JSON.stringify({ source: "gateway", channel: `tag-${channel}`, time, value: channel % 7, received });

/** Each value last changed at a time of its own, about 15 hours ago. */
const opening = (channels) =>
  Array.from({ length: channels }, (_, channel) => line(channel, START - 15 * HOUR + channel * 37, START));

/** A snapshot, and then ten minutes in which each channel changes 20 times, in messages of one. */
function steady(channels) {
  const changes = Array.from({ length: 20 * channels }, (_, step) => {
    const time = START + 1 + Math.floor((step * 600_000) / (20 * channels));
    return line((step * 7919) % channels, time, time + 20);
  });
  return [...opening(channels), ...changes];
}

function cpuSeconds(folder, channels) {
  const command = [binary, "check", join(folder, `${channels}.ndjson`), "--config", join(folder, "config.toml")];
  const { stdout, stderr } = spawnSync("bash", ["-c", 'TIMEFORMAT="%U %S"; time "$@"', "-", ...command], {
    encoding: "utf8",
  });
  assert.match(stdout, new RegExp(`on ${channels.toLocaleString("en-US")} channels`));
  const [user, system] = stderr.trim().split("\n").at(-1).split(" ").map(Number);
  return user + system;
}

export async function snapshot() {
  const folder = mkdtempSync(join(tmpdir(), "freshgate-"));
  writeFileSync(join(folder, "config.toml"), 'window = "1m"\n[sources.gateway]\nmode = "on-change"\nheartbeat = "30s"');
  for (const [name, lines] of Object.entries({ "first snapshot": opening, "steady load": steady })) {
    for (const channels of [2000, 20_000])
      writeFileSync(join(folder, `${channels}.ndjson`), lines(channels).join("\n"));
    const seconds = await alternate({ few: () => cpuSeconds(folder, 2000), many: () => cpuSeconds(folder, 20_000) }, 5);
    report(
      `on-change ${name}, 2,000 and 20,000 channels`,
      `${short(seconds.few)} and ${short(seconds.many)} CPU seconds, ${short(seconds.many / seconds.few)} times as long`,
    );
  }
  rmSync(folder, { recursive: true });
}
