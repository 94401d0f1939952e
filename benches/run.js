// Runs the benchmarks named on the command line, or all of them, and prints one line per result.
import { cpus } from "node:os";
import { launch } from "../tests/browser/harness.js";
import * as browser from "./browser.js";
import * as check from "./check.js";
import * as snapshot from "./snapshot.js";

const all = { ...browser, ...check, ...snapshot };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(all);
const chromium = await launch();
console.log(`Chromium ${chromium.version()}, ${cpus().length} cores of ${cpus()[0].model}`);
for (const name of chosen) {
  if (!all[name])
    throw new Error(`There is no benchmark ${name}; choose from ${Object.keys(all).join(", ")} and serve`);
  await all[name](chromium);
}
await chromium.close();
