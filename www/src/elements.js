// The custom elements: a thin shim that mounts a Rust view in a shadow root.
import { download, picture } from "./export.js";
import { coreOf, onEveryEvent } from "./feed.js";
import { failureListeners, hasFailed, messageOf, working } from "./runtime.js";
import { borrowFeed } from "./shared-feeds.js";

/** @import { Feed } from "./feed.js" */
/** @import { Config, Range, ViewState } from "../types/freshgate.js" */

const REFLECTED = ["src", "channel", "channels", "span", "timezone", "theme", "min", "max"];
const PROPERTIES = [...REFLECTED, "config", "feed", "view", "range", "knownAt"];
/** The rest of the styles are in the wasm, which may be what has failed. */
const COVER_STYLE = `:host { display: block } :host([hidden]) { display: none }
  .cover { font: 14px/1.45 system-ui, sans-serif; margin: 0; padding: 16px; border: 1px dashed; border-radius: 8px; overflow-wrap: anywhere }
  .cover[role=alert] { background: #fff4f4; color: #8f161d; border: 2px solid }`;

/** @type {Map<string, CSSStyleSheet>} */
const sheets = new Map();

/**
 * @param {string} name
 * @param {() => string} text
 */
function sheet(name, text) {
  const made = sheets.get(name) ?? new CSSStyleSheet();
  if (!sheets.has(name)) made.replaceSync(text());
  sheets.set(name, made);
  return made;
}

export function defineElements() {
  if (!globalThis.customElements) return;

  class FreshgateElement extends HTMLElement {
    static observedAttributes = [...REFLECTED, "config"];

    #root = this.attachShadow({ mode: "open" });
    #container = Object.assign(document.createElement("div"), { className: "root" });
    /** @type {Feed | null} */
    #ownFeed = null;
    /** @type {Config | undefined} */
    #config;
    /** @type {{ feed: Feed, view: import("../wasm/freshgate-web.js").View } | undefined} */
    #mounted;
    /** The view state while nothing is mounted. @type {Partial<ViewState>} */
    #kept = {};
    /** @type {Feed | string | null} */
    #lastFeed = null;
    /** Undoes the current attachment to a feed. @type {(() => void)[]} */
    #undo = [];
    /** @type {{ done: Promise<void> } | undefined} */
    #attachment;
    #onFailure = (/** @type {Error} */ failure) => this.#cover(failure.message, "alert");

    constructor() {
      super();
      this.#root.adoptedStyleSheets = [sheet("cover", () => COVER_STYLE)];
    }

    connectedCallback() {
      // Properties that were set before the element was defined hide its accessors.
      for (const name of PROPERTIES.filter((name) => Object.hasOwn(this, name))) {
        const value = Reflect.get(this, name);
        Reflect.deleteProperty(this, name);
        Reflect.set(this, name, value);
      }
      if (!this.#attachment) this.#attach();
    }

    disconnectedCallback() {
      // A move is a disconnection followed at once by a connection.
      queueMicrotask(() => this.isConnected || this.#detach());
    }

    /**
     * @param {string} name
     * @param {string | null} old
     * @param {string | null} value
     */
    attributeChangedCallback(name, old, value) {
      if (old === value) return;
      if (name === "span" || name === "timezone") delete this.#kept[name];
      if (!this.#attachment) return;
      if (name === "src" || name === "config" || !this.#mounted) return this.#attach();
      try {
        this.#view?.configure(this.#options());
      } catch {
        this.#attach();
        if (name === "span" || name === "timezone") delete this.#kept[name];
      }
    }

    get #view() {
      return hasFailed() ? undefined : this.#mounted?.view;
    }

    #options() {
      const text = (/** @type {string} */ name) => this.getAttribute(name)?.trim() || undefined;
      const number = (/** @type {string} */ name) => (text(name) ? Number(text(name)) : undefined);
      const channels = text("channel") ? [text("channel")] : (text("channels")?.split(",") ?? []);
      const named = channels.map((id) => id?.trim()).filter(Boolean);
      return {
        channels: named,
        span: text("span"),
        timezone: text("timezone"),
        min: number("min"),
        max: number("max"),
      };
    }

    /**
     * @param {string} text
     * @param {"status" | "alert"} role
     */
    #cover(text, role) {
      this.#root.replaceChildren(
        Object.assign(document.createElement("p"), { className: "cover", part: "cover", role, textContent: text }),
      );
    }

    #attach() {
      this.#detach();
      if (!this.isConnected) return;
      this.#cover("Loading…", "status");
      const attachment = { done: Promise.resolve() };
      const isCurrent = () => this.#attachment === attachment;
      this.#attachment = attachment;
      // After a microtask, so that attributes and properties set together make one attachment.
      attachment.done = attachment.done
        .then(() => (isCurrent() ? this.#findFeed() : undefined))
        .then((feed) => feed && isCurrent() && this.#mount(feed))
        .then(undefined, (error) => isCurrent() && this.#cover(messageOf(error), "alert"))
        .then(() => {});
    }

    #findFeed() {
      const src = this.getAttribute("src");
      failureListeners.add(this.#onFailure);
      if (this.#ownFeed) return this.#ownFeed;
      if (!src) return this.#cover("No feed yet. Set the `src` attribute or the `feed` property.", "status");
      const { feed, giveBack } = borrowFeed(
        src,
        this.#config ? JSON.stringify(this.#config) : this.getAttribute("config") || "{}",
      );
      this.#undo.push(giveBack);
      return feed;
    }

    /** @param {Feed} feed */
    #mount(feed) {
      const [{ View, styles }, attachment] = [working(), this.#attachment];
      const container = /** @type {HTMLDivElement} */ (this.#container.cloneNode());
      const emit = (/** @type {string} */ what) => queueMicrotask(() => this.#act(what));
      const view = new View(this.localName.replace("freshgate-", ""), container, coreOf(feed), this.#options(), emit);
      // Mounting brings the feed up to date, and a listener may have answered by changing this element.
      if (this.#attachment !== attachment) return view.free();
      this.#container = container;
      this.#mounted = { feed, view };
      this.#root.adoptedStyleSheets = [sheet("cover", () => COVER_STYLE), sheet("elements", styles)];
      this.#root.replaceChildren(this.#container);
      this.#undo.push(onEveryEvent(feed, ({ type, detail }) => this.#announce(type, detail)));
      // A rewind means nothing on another feed.
      if (this.#lastFeed && this.#lastFeed !== (this.#ownFeed ?? this.getAttribute("src"))) delete this.#kept.knownAt;
      this.#lastFeed = this.#ownFeed ?? this.getAttribute("src");
      view.restore(this.#kept);
    }

    #detach() {
      const view = this.#view;
      if (view) {
        this.#kept = view.state();
        // A listener may be removing the element from inside one of the view's own calls.
        queueMicrotask(() => hasFailed() || view.free());
      }
      this.#undo.splice(0).forEach((undo) => undo());
      failureListeners.delete(this.#onFailure);
      this.#mounted = this.#attachment = undefined;
      this.#root.replaceChildren();
    }

    /**
     * @param {string} type
     * @param {unknown} detail
     */
    #announce(type, detail) {
      this.dispatchEvent(new CustomEvent(`freshgate-${type}`, { detail, bubbles: true, composed: true }));
    }

    /** @param {string} what */
    async #act(what) {
      if (!this.#view) return;
      if (what === "theme")
        this.setAttribute("theme", getComputedStyle(this.#container).colorScheme === "dark" ? "light" : "dark");
      if (what === "view" || what === "theme") this.#announce("view", this.view);
      if (what === "csv") download(new Blob([this.toCSV()], { type: "text/csv" }), "freshgate.csv");
      if (what === "png") download(await this.toPNG(), "freshgate.png");
      if (what === "reveal")
        await this.updateComplete.then(() => this.#root.querySelector(".marked")?.scrollIntoView({ block: "nearest" }));
    }

    /** @returns {Feed | null} */
    get feed() {
      return this.#ownFeed ?? this.#mounted?.feed ?? null;
    }

    set feed(feed) {
      if ((feed ?? null) === this.#ownFeed) return;
      this.#ownFeed = feed ?? null;
      this.#attach();
    }

    /** @returns {Config | undefined} */
    get config() {
      return this.#config;
    }

    /** @param {Config | string | undefined} config */
    set config(config) {
      const old = JSON.stringify(this.#config);
      this.#config = typeof config === "string" ? JSON.parse(config) : config;
      if (JSON.stringify(this.#config) !== old) this.#attach();
    }

    /** @returns {Partial<ViewState>} */
    get view() {
      return this.#view?.state() ?? this.#kept;
    }

    set view(state) {
      if (state.range && !(state.range.from < state.range.to)) throw new Error("range.from must be before range.to");
      if (this.#view) this.#view.restore(state);
      else Object.assign(this.#kept, state);
    }

    /** @returns {Range | null} */
    get range() {
      return this.view.range ?? null;
    }

    set range(range) {
      this.view = { range: range ? { from: Number(range.from), to: Number(range.to) } : null };
    }

    /** @returns {number | null} */
    get knownAt() {
      return this.view.knownAt ?? null;
    }

    set knownAt(time) {
      this.view = { knownAt: time == null ? null : Number(time) };
    }

    get updateComplete() {
      return this.#update();
    }

    async #update() {
      for (let attachment; attachment !== this.#attachment;) await (attachment = this.#attachment)?.done;
      this.#view?.refresh();
      // The view's effects run in microtasks, and may add canvases.
      for (let turn = 0; turn < 8; turn++) await undefined;
      this.#view?.paint();
      for (let turn = 0; turn < 2; turn++) await undefined;
    }

    toCSV() {
      if (!this.#view) throw new Error("There is nothing to export yet; await `updateComplete` first.");
      return this.#view.csv();
    }

    async toPNG() {
      await this.updateComplete;
      return picture(this.#container);
    }
  }

  for (const name of REFLECTED) {
    Object.defineProperty(FreshgateElement.prototype, name, {
      get() {
        return this.getAttribute(name);
      },
      set(value) {
        if (value == null) this.removeAttribute(name);
        else this.setAttribute(name, value);
      },
    });
  }
  for (const kind of ["dashboard", "chart", "windows", "value"]) {
    if (!customElements.get(`freshgate-${kind}`))
      customElements.define(`freshgate-${kind}`, class extends FreshgateElement {});
  }
}
