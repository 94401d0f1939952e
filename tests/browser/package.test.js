// The package as a front-end developer meets it: installed in a folder outside the checkout.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import puppeteer from "puppeteer-core";
import { build, createServer } from "vite";
import webpack from "webpack";
import { bundle, eventually, freePort, root, site, which } from "./harness.js";
import { inBrowser } from "./page.js";

const open = inBrowser();
const work = mkdtempSync(join(tmpdir(), "freshgate-"));
const [source, app] = [join(work, "source"), join(work, "app")];
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" });
const chart = `<freshgate-chart src="demo" channels="gateway-1/vibration"></freshgate-chart>`;
after(() => rmSync(work, { recursive: true }));

function install(folder, what) {
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), '{ "type": "module", "private": true }');
  run(folder, "npm", "install", "--no-audit", "--no-fund", "--offline", what);
}

before(() => {
  for (const path of ["package.json", "www/types"]) cpSync(join(root, path), join(source, path), { recursive: true });
  cpSync(bundle, join(source, "www/dist"), { recursive: true });
  install(app, join(source, run(source, "npm", "pack", "--silent").trim()));
  for (const name of ["react", "react-dom", "scheduler"])
    symlinkSync(join(root, "node_modules", name), join(app, "node_modules", name));
  cpSync(join(root, "www/examples/react"), app, { recursive: true });
});

async function showsLiveData(t, options, name = "gateway-1/vibration") {
  const { page } = await open(t, { loadsBundle: false, ...options });
  await eventually(
    () =>
      page.evaluate(
        (name) =>
          document.querySelector("freshgate-chart").feed.reading(name).state === "live" && spy.paints.length > 0,
        name,
      ),
    20_000,
  );
  return page;
}

test("a plain script on a sub-path, and an import in bare Node", async (t) => {
  const pages = {
    "/plant/page.html": `<script type="module" src="lib/freshgate/www/dist/freshgate.js"></script>${chart}`,
  };
  await showsLiveData(t, {
    url: "/plant/page.html",
    serve: { pages, folders: { "/plant/lib/": join(app, "node_modules") } },
  });
  const script = `await import("freshgate"); const { Feed } = await import("freshgate/inline"); const feed = await Feed.create();
    feed.push({ source: "a", value: 7 }); console.log(feed.reading("a").value); feed.close();`;
  assert.equal(run(app, "node", "--input-type=module", "-e", script), "7\n");
  assert.equal(JSON.parse(readFileSync(join(root, "package.json"))).dependencies, undefined);
});

test("React in strict mode under Vite, in development and built", async (t) => {
  const options = { root: app, configFile: false, logLevel: "error" };
  const server = await (
    await createServer({ ...options, server: { host: "127.0.0.1", port: await freePort() } })
  ).listen();
  t.after(() => server.close());
  const page = await showsLiveData(t, { url: server.resolvedUrls.local[0] });
  await page.getByLabel("Signal").selectOption("flow");
  await page.getByText("P-101 flow").first().waitFor();
  await page.getByText("Complete up to").waitFor();
  assert.equal(await page.locator("canvas").count(), 1);

  await build({ ...options, base: "/built/" });
  await showsLiveData(t, { url: "/built/index.html", serve: { folders: { "/built/": join(app, "dist") } } });
});

test("webpack", async (t) => {
  writeFileSync(join(app, "entry.js"), 'import "freshgate";');
  const stats = await promisify(webpack)({
    mode: "production",
    context: app,
    entry: "./entry.js",
    output: { path: join(app, "packed") },
  });
  assert.deepEqual(stats.compilation.errors, []);
  await showsLiveData(t, {
    serve: { pages: { "/": `<script src="js/main.js"></script>${chart}` }, folders: { "/js/": join(app, "packed") } },
  });
});

test("it installs from a git URL with nothing to build", async (t) => {
  run(source, "git", "init", "--quiet");
  run(source, "git", "add", "package.json", "www");
  run(
    source,
    "git",
    "-c",
    "user.name=Test",
    "-c",
    "user.email=test@example.invalid",
    "commit",
    "--quiet",
    "-m",
    "Package",
  );
  install(join(work, "from-git"), `git+file://${source}`);
  const installed = join(work, "from-git/node_modules/freshgate/www/dist");
  assert.ok(existsSync(join(installed, "custom-elements.json")));
  await showsLiveData(t, {
    serve: {
      pages: { "/": `<script type="module" src="freshgate.js"></script>${chart}` },
      folders: { "/": installed },
    },
  });
});

const examples = { folders: { "/dist/": bundle, "/examples/": join(root, "www/examples") } };

test("the operator page mixes the elements with its own content", async (t) => {
  const page = await showsLiveData(t, { url: "/examples/operator/index.html", serve: examples });
  await page.locator("#log li").first().waitFor();
  assert.equal(
    await page.evaluate(
      () => new Set([...document.querySelectorAll("[src=demo]")].map((element) => element.feed)).size,
    ),
    1,
  );
});

test("a host pushes from its own transport", async (t) => {
  const page = await showsLiveData(t, { url: "/examples/own-transport/index.html", serve: examples }, "tank/level");
  await page.getByLabel("The sensor is working").uncheck();
  await page.locator(".state", { hasText: "stale" }).waitFor();
});

test("Firefox folds a socket and draws a trace and a gap", async (t) => {
  const server = await site();
  const firefox = await puppeteer.launch({ browser: "firefox", executablePath: which("firefox-esr", "firefox") });
  t.after(() => firefox.close().then(server.close));
  const times = [...Array(60).keys()].filter((ago) => ago < 20 || ago > 40).map((ago) => Date.now() - ago * 1000);
  server.sockets.on("connection", (socket) =>
    socket.send(JSON.stringify({ source: "a", channel: "x", times, values: times.map((time) => time % 7) })),
  );
  const page = await firefox.newPage();
  await page.goto(server.url);
  await page.evaluate(async (src) => {
    await import("/freshgate.js");
    document.body.innerHTML = `<freshgate-dashboard src="${src}" config='{"interval":"1s","stale":"15s"}' style="--freshgate-series-1: #00f"></freshgate-dashboard>`;
  }, server.feedUrl);
  const look = async () => {
    const dashboard = document.querySelector("freshgate-dashboard");
    await dashboard.updateComplete;
    const canvas = dashboard.shadowRoot.querySelector(".chart canvas");
    const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
    const [{ reading, gaps }] = dashboard.feed.report().channels;
    return [reading.state, gaps.length, pixels.includes(0xffff0000), pixels.includes(0xff005aa8)];
  };
  await eventually(async () => assert.deepEqual(await page.evaluate(look), ["live", 1, true, true]));
});
