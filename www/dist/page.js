// The standalone page: connect to a URL, open a file, and keep the view in the link.
import { Feed, configure } from "./freshgate.js";

/** @import { FreshgateElement } from "../types/freshgate.js" */

const find = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
const dashboard = /** @type {FreshgateElement} */ (document.querySelector("freshgate-dashboard"));
const { src: ownSource = "demo", wasm } = document.body.dataset;
const link = new URLSearchParams(location.hash.slice(1));
// The token leaves the address bar, so that a copied link does not carry it. It goes to this server only.
const token = link.get("token") ?? new URLSearchParams(location.search).get("token") ?? sessionStorage.getItem("token");
let source = link.get("src") ?? ownSource;
/** @type {File | undefined} */
let file;
/** @type {import("../types/freshgate.js").Feed | undefined} */
let feed;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let saving;

/** @param {string} text */
function say(text) {
  Object.assign(find("message"), { textContent: text, hidden: !text });
}

function saveLink() {
  const set = Object.entries(dashboard.view).filter(([, value]) => value && String(value));
  const parameters = new URLSearchParams(set.length ? { view: JSON.stringify(Object.fromEntries(set)) } : {});
  // An address's credentials and query may be secret.
  if (source !== ownSource) parameters.set("src", source.replace(/\/\/[^/]*@/, "//").replace(/\?.*/, ""));
  if (dashboard.theme) parameters.set("theme", dashboard.theme);
  document.documentElement.style.colorScheme = dashboard.theme ?? "";
  history.replaceState(null, "", location.pathname + (parameters.size ? `#${parameters}` : ""));
}

/** @param {() => Promise<void>} attempt */
async function reporting(attempt) {
  try {
    await attempt();
    say("");
  } catch (error) {
    say(`${file ? `${file.name}: ` : ""}${error instanceof Error ? error.message : error}`);
  }
}

/** The old feed stays on screen until the new one has worked. */
async function show() {
  const url =
    source === ownSource && source !== "demo" && token ? `${source}?token=${encodeURIComponent(token)}` : source;
  const next = await Feed.create({ url: file ? undefined : url, config: find("config").value.trim() || "{}" });
  if (file) {
    say(`Reading ${file.name}…`);
    await next.load(file).catch((error) => {
      next.close();
      throw error;
    });
  }
  feed?.close();
  dashboard.feed = feed = /** @type {import("../types/freshgate.js").Feed} */ (next);
  find("source").textContent = file?.name ?? "";
}

/** @param {File | undefined} chosen */
function open(chosen) {
  file = chosen;
  dashboard.view = { range: null, knownAt: null };
  reporting(show).then(saveLink);
}

find("connect").addEventListener("submit", (event) => {
  event.preventDefault();
  source = find("url").value.trim() || ownSource;
  open(undefined);
});
find("settings").addEventListener("submit", (event) => {
  event.preventDefault();
  find("settings").closest("details")?.removeAttribute("open");
  reporting(show);
});
find("file").addEventListener("change", () => find("file").files?.[0] && open(find("file").files?.[0]));
find("copy").addEventListener("click", () =>
  reporting(() => (saveLink(), navigator.clipboard.writeText(location.href))),
);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer?.files[0]) open(event.dataTransfer.files[0]);
});
addEventListener("hashchange", () => location.reload());
dashboard.addEventListener("freshgate-view", () => {
  // Browsers limit how often the address may change, and a drag changes the view every frame.
  clearTimeout(saving);
  saving = setTimeout(saveLink, 100);
});

if (wasm) configure({ wasm });
if (token) sessionStorage.setItem("token", token);
if (source !== ownSource) find("url").value = source;
dashboard.theme = link.get("theme");
await reporting(async () => {
  await show();
  await dashboard.updateComplete;
  dashboard.view = JSON.parse(link.get("view") ?? "{}");
});
saveLink();
