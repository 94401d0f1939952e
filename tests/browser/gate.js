// `freshgate serve` on a store of its own.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, freshgate, sleep } from "./harness.js";

/** `extra` is added to its arguments. */
export async function gate(t, config, env, extra = []) {
  const folder = mkdtempSync(join(tmpdir(), "freshgate-"));
  writeFileSync(join(folder, "gate.json"), JSON.stringify(config));
  const args = [
    "serve",
    "--store",
    join(folder, "gate.db"),
    "--config",
    join(folder, "gate.json"),
    "--listen",
    `127.0.0.1:${await freePort()}`,
    ...extra,
  ];
  let server = await freshgate(args, env);
  t.after(() => server.close().then(() => rmSync(folder, { recursive: true })));
  return {
    url: server.url,
    post: async (body) =>
      assert.equal(
        (await fetch(`${server.url}/ingest?token=write`, { method: "POST", body: JSON.stringify(body) })).status,
        200,
      ),
    signal: (name) => server.child.kill(name),
    report: async () => (await fetch(`${server.url}/report?token=read`)).json(),
    /** `meanwhile` is a number of milliseconds, or something to do. */
    async restart(meanwhile, newConfig = config) {
      await server.close();
      await (typeof meanwhile === "number" ? sleep(meanwhile) : meanwhile());
      writeFileSync(join(folder, "gate.json"), JSON.stringify(newConfig));
      server = await freshgate(args, env);
    },
  };
}
