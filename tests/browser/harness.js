// Starts browsers, servers and feeds for the tests and benchmarks. Everything listens on loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTcpServer } from "node:net";
import { delimiter, extname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { WebSocketServer } from "ws";

export { sleep };
export const root = resolve(import.meta.dirname, "../..");
export const bundle = resolve(process.env.FRESHGATE_BUNDLE ?? join(root, "www/dist"));
export const binary = resolve(process.env.FRESHGATE_BINARY ?? join(root, "target/debug/freshgate"));
export const data = join(root, "../shared/data");
export const needsData = { skip: !existsSync(data) && "../shared/data is absent" };
/** 2026-07-03T12:00:00Z */
export const NOON = 1783080000000;

const TYPES = { ".js": "text/javascript", ".wasm": "application/wasm", ".html": "text/html", ".css": "text/css" };

export function which(...names) {
  const folders = [...process.env.PATH.split(delimiter), "/usr/sbin"];
  const found = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found) throw new Error(`${names[0]} is not installed; scripts/test installs it`);
  return found;
}

export const launch = (args = []) =>
  chromium.launch({
    executablePath: process.env.CHROMIUM ?? which("chromium", "chromium-browser", "google-chrome"),
    args: ["--disable-gpu", "--disable-quic", ...args],
  });

export async function freePort() {
  const server = createTcpServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Polls until `check` stops throwing or returning false. */
export async function eventually(check, ms = 10_000) {
  for (const deadline = Date.now() + ms; ; await sleep(40)) {
    try {
      const result = await check();
      if (result === false) throw new Error(`never became true: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Serves `folders` by URL prefix, a blank page at `/`, and WebSockets at any path. */
export async function site({ folders = { "/": bundle }, pages = {}, headers = {} } = {}) {
  const blank = `<!doctype html><html lang="en"><title>Test</title><link rel="icon" href="data:,"><body style="margin:0"><main></main>`;
  const server = createServer((request, response) => {
    const path = new URL(request.url, "http://localhost").pathname;
    const files = Object.entries(folders).filter(([prefix]) => path.startsWith(prefix));
    const file = files
      .map(([prefix, folder]) => join(folder, path.slice(prefix.length)))
      .find((file) => extname(file) && existsSync(file));
    const body = pages[path] ?? (path === "/" ? blank : file && readFileSync(file));
    response
      .writeHead(body ? 200 : 404, { "content-type": TYPES[extname(path) || ".html"] ?? "text/plain", ...headers })
      .end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const sockets = new WebSocketServer({ server });
  const url = `http://127.0.0.1:${server.address().port}`;
  const self = { url, feedUrl: `${url.replace("http", "ws")}/feed`, sockets, connections: [], heard: [] };
  sockets.on("connection", (socket, request) => {
    self.connections.push(request.url);
    socket.on("message", (message) => self.heard.push(String(message)));
  });
  self.send = (frame) =>
    sockets.clients.forEach((socket) => socket.send(typeof frame === "string" ? frame : JSON.stringify(frame)));
  self.hangUp = () => sockets.clients.forEach((socket) => socket.terminate());
  self.close = () => (self.hangUp(), server.closeAllConnections(), server.close());
  return self;
}

/** Runs a server command and waits for its address. */
export async function freshgate(args, env = {}) {
  const listen = args.includes("--listen") ? [] : ["--listen", "127.0.0.1:0"];
  const child = spawn(binary, [...args, ...listen], { env: { ...process.env, FRESHGATE_BUNDLE: bundle, ...env } });
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  const exited = once(child, "exit");
  const [line] = await Promise.race([once(child.stdout, "data"), exited.then(() => Promise.reject(new Error(errors)))]);
  return { url: String(line).trim(), child, close: () => (child.kill("SIGKILL"), exited) };
}
