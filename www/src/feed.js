import { hasFailed, load, messageOf, working } from "./runtime.js";

/** @import { FeedOptions, Frame, Range } from "../types/freshgate.js" */
/** @import { FeedCore } from "../wasm/freshgate-web.js" */

const EVENT_TYPES = ["ready", "overdue", "unknown", "corrected", "revoked", "stale", "live"];
/** Objects are turned into JSON this many at a time, to stay far below the limit on a frame. */
const OBJECTS_PER_FRAME = 10_000;
/** A file's stream may hand over many megabytes at once. */
const BYTES_PER_TASK = 1 << 18;

/** @type {WeakMap<Feed, FeedCore>} */
const cores = new WeakMap();

/** @param {Feed} feed */
export function coreOf(feed) {
  working();
  const core = cores.get(feed);
  if (!core)
    throw new Error(feed instanceof Feed ? "This feed is closed." : "`feed` must come from `await Feed.create()`.");
  return core;
}

/**
 * Calls `listener` with each of the feed's events, until the returned function is called.
 * @param {Feed} feed
 * @param {(event: CustomEvent) => void} listener
 */
export function onEveryEvent(feed, listener) {
  const forward = /** @type {EventListener} */ (listener);
  for (const type of EVENT_TYPES) feed.addEventListener(type, forward);
  return () => EVENT_TYPES.forEach((type) => feed.removeEventListener(type, forward));
}

/** @param {string | URL} url */
function socketAddress(url) {
  const address = URL.canParse(url, globalThis.location?.href) && new URL(url, globalThis.location?.href);
  if (!address || !/^(ws|http)s?:$/.test(address.protocol)) throw new Error("it must start with ws:// or wss://");
  address.hash = "";
  return address.href.replace(/^http/, "ws");
}

/** @param {number | Date | null | undefined} time */
const millis = (time) => (time == null ? undefined : Number(time));
/** @param {ArrayLike<number>} column */
const floats = (column) => (column instanceof Float64Array ? column : Float64Array.from(column, (item) => item ?? NaN));
/** @param {any} message */
const withPlainColumns = (message) =>
  ArrayBuffer.isView(message?.times) || ArrayBuffer.isView(message?.values)
    ? { ...message, times: Array.from(message.times ?? []), values: message.values && Array.from(message.values) }
    : message;

/** Lets the page breathe, without the delay that nested or hidden timers get. */
function nextTask() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

export class Feed extends EventTarget {
  /** @type {string | undefined} */
  #encoding;
  /** Counts calls of `load`, so that a newer one ends an older. */
  #loads = 0;
  #holdsRecording = false;

  /** @param {FeedOptions} options */
  static async create({ url, config = {}, now, ...unknown } = {}) {
    for (const key in unknown) throw new Error(`Feed.create has no option \`${key}\`; it takes url, config and now.`);
    if (now !== undefined && !(typeof now === "function" && Number.isFinite(Number(now() ?? NaN)))) {
      throw new Error("`now` must be a function that returns epoch milliseconds.");
    }
    await load();
    const feed = new Feed();
    const text = typeof config === "string" ? config : JSON.stringify(config ?? {});
    const dispatch = (/** @type {{ type: string }} */ detail) =>
      feed.dispatchEvent(new CustomEvent(detail.type, { detail }));
    const core = new (working().FeedCore)(text, now && (() => Number(now())), dispatch);
    cores.set(feed, core);
    feed.#encoding = JSON.parse(text).encoding;
    if (url === "demo") core.simulate();
    else if (url) core.connect((/** @type {number} */ attempt) => feed.#open(attempt, url));
    return feed;
  }

  /**
   * @param {number} attempt
   * @param {NonNullable<FeedOptions["url"]>} url
   */
  async #open(attempt, url) {
    let address, failure;
    try {
      address = socketAddress(await (typeof url === "function" ? url() : url));
    } catch (error) {
      failure = `The page gave no usable address for the feed: ${messageOf(error)}.`;
    }
    await undefined;
    if (!hasFailed()) cores.get(this)?.open(attempt, address, failure);
  }

  #liveCore() {
    if (this.#holdsRecording)
      throw new Error("This feed holds a recording, whose clock has stopped; create another for live data.");
    return coreOf(this);
  }

  get status() {
    const status = cores.has(this) && !hasFailed() ? coreOf(this).status() : "closed";
    return /** @type {import("../types/freshgate.js").Feed["status"]} */ (status);
  }

  /** @param {Frame} frame */
  push(frame) {
    const core = this.#liveCore();
    if (typeof frame === "string" || frame instanceof ArrayBuffer) return core.push(frame);
    if (ArrayBuffer.isView(frame)) return core.push(new Uint8Array(frame.buffer, frame.byteOffset, frame.byteLength));
    if (frame instanceof Blob) throw new Error("push() cannot wait for a Blob; use `await feed.load(blob)`.");
    const messages = Array.isArray(frame) ? frame : [frame];
    for (let start = 0; start < messages.length; start += OBJECTS_PER_FRAME) {
      core.push(JSON.stringify(messages.slice(start, start + OBJECTS_PER_FRAME).map(withPlainColumns)));
    }
  }

  /**
   * @param {string} channel
   * @param {ArrayLike<number>} times
   * @param {ArrayLike<number>} values
   */
  pushColumns(channel, times, values) {
    this.#liveCore().pushColumns(channel, floats(times), floats(values));
  }

  /** @param {Blob} file */
  async load(file) {
    const [reader, decoder] = [file.stream().getReader(), new TextDecoder(this.#encoding)];
    const loader = new (working().Loader)(coreOf(this));
    const turn = ++this.#loads;
    const mayGoOn = () => {
      if (turn !== this.#loads) throw new DOMException("A later load() took over.", "AbortError");
      return coreOf(this);
    };
    const work = async () => {
      do await nextTask();
      while (mayGoOn() && loader.work());
    };
    try {
      for (let bytes; (bytes = (await reader.read()).value);) {
        for (let start = 0; start < bytes.length; start += BYTES_PER_TASK) {
          loader.push(decoder.decode(bytes.subarray(start, start + BYTES_PER_TASK), { stream: true }));
          await work();
        }
      }
      loader.push(decoder.decode());
      loader.finish();
      await work();
      this.#holdsRecording = true;
    } finally {
      if (!hasFailed()) loader.free();
      reader.cancel().catch(() => {});
    }
  }

  /**
   * @param {string} channel
   * @param {{ at?: number | Date }} options
   */
  reading(channel, { at } = {}) {
    return coreOf(this).reading(channel, millis(at));
  }

  /**
   * @param {string} channel
   * @param {Range} range
   */
  summary(channel, { from, to }) {
    return coreOf(this).summary(channel, Number(from), Number(to));
  }

  /** @param {{ knownAt?: number | Date }} options */
  report({ knownAt } = {}) {
    return coreOf(this).report(millis(knownAt));
  }

  close() {
    const core = cores.get(this);
    if (!cores.delete(this) || hasFailed()) return;
    core?.close();
    // A listener may be closing the feed from inside one of its own calls.
    queueMicrotask(() => core?.free());
  }
}
