// `freshgate check` beside DuckDB, finding the same gaps and window counts in ten million rows.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { binary } from "../tests/browser/harness.js";
import { START, generator } from "./data.js";
import { alternate, report, short } from "./report.js";

const ROWS = 1e7;

/** Channels at about 1 Hz that each drop out now and then. */
function write(path, channels) {
  const random = generator(5);
  const quietUntil = Array(channels).fill(0);
  writeFileSync(path, channels > 1 ? "time,channel,value\n" : "time,value\n");
  for (let written = 0, time = START; written < ROWS;) {
    const lines = [];
    while (lines.length < 100_000) {
      const stamp = new Date((time += 1000)).toISOString();
      quietUntil.forEach((until, channel) => {
        if (time < until) return;
        if (random() < 1e-4) quietUntil[channel] = time + random() * 600_000;
        lines.push(`${stamp},${channels > 1 ? `tag-${channel},` : ""}${(random() * 100).toFixed(3)}\n`);
      });
    }
    appendFileSync(path, lines.join(""));
    written += lines.length;
  }
}

export async function check() {
  const folder = mkdtempSync(join(tmpdir(), "freshgate-"));
  const [csv, config] = [join(folder, "rows.csv"), join(folder, "config.toml")];
  writeFileSync(config, 'interval = "1s"\nwindow = "1h"');
  for (const channels of [20, 1]) {
    write(csv, channels);
    const found = {};
    const timed = (name, run) => async () => {
      const began = performance.now();
      const read = await run();
      const seconds = (performance.now() - began) / 1000;
      found[name] = read();
      return seconds;
    };
    const Freshgate = timed("Freshgate", () => {
      const text = execFileSync(binary, ["check", csv, "--config", config, "--json"], {
        maxBuffer: 1e9,
        stdio: ["ignore", "pipe", "ignore"],
      });
      return () => {
        const { channels, windows } = JSON.parse(text);
        const counts = windows.flatMap((window) => Object.values(window.sources)).filter((source) => source.count);
        return [
          channels.flatMap((channel) => channel.gaps).filter((gap) => gap.to).length,
          counts.length,
          counts.reduce((sum, source) => sum + source.count, 0),
        ];
      };
    });
    const DuckDB = timed("DuckDB", async () => {
      const instance = await DuckDBInstance.create();
      const connection = await instance.connect();
      const [column, partition] = channels > 1 ? [", channel", "PARTITION BY channel"] : ["", ""];
      await connection.run(
        `CREATE TABLE readings AS SELECT epoch_ms(time) AS t${column} FROM read_csv('${csv}') WHERE value IS NOT NULL`,
      );
      const gaps = await connection.runAndReadAll(
        `SELECT *, lag(t) OVER (${partition} ORDER BY t) AS previous FROM readings QUALIFY t - previous > 3000`,
      );
      const counts = await connection.runAndReadAll(
        `SELECT count(*), t // 3600000${column} FROM readings GROUP BY ALL`,
      );
      return () => (
        connection.closeSync(),
        instance.closeSync(),
        [
          gaps.getRows().length,
          counts.getRows().length,
          counts.getRows().reduce((sum, [count]) => sum + Number(count), 0),
        ]
      );
    });
    const seconds = await alternate({ Freshgate, DuckDB }, 3);
    assert.deepEqual(found.Freshgate, found.DuckDB);
    report(
      `check on 10 M rows, ${channels} channel${channels > 1 ? "s" : ""}`,
      `${short(seconds.Freshgate)} s, DuckDB ${short(seconds.DuckDB)} s`,
      seconds.DuckDB / seconds.Freshgate,
      2,
    );
  }
  rmSync(folder, { recursive: true });
}
