import type { Config, Events, Reading, Report, Summary, Span } from "./data.js";

export type * from "./data.js";

/** Epoch milliseconds. It includes `from` and excludes `to`. */
export interface Range {
  from: number | Date;
  to: number | Date;
}

/** Text or bytes in any supported format, or messages as objects. */
export type Frame = string | ArrayBuffer | ArrayBufferView | object | object[];

export interface FeedOptions {
  /** A WebSocket address, or `"demo"`. A function is called before every connection, so it can fetch fresh credentials. */
  url?: string | URL | (() => string | URL | Promise<string | URL>);
  /** Lies over whatever configuration the feed sends. */
  config?: Config | string;
  /** Replaces the computer's clock. */
  now?: () => number;
}

export class Feed extends EventTarget {
  private constructor();
  static create(options?: FeedOptions): Promise<Feed>;
  readonly status: "connecting" | "loading" | "open" | "disconnected" | "closed";
  /** Folded by the time it returns. A bad message is counted in the report, and the rest are kept. */
  push(frame: Frame): void;
  /** Times are epoch milliseconds. */
  pushColumns(channel: string, times: ArrayLike<number>, values: ArrayLike<number>): void;
  /** Replaces the feed's content with a recording: CSV, NDJSON or line protocol. */
  load(file: Blob): Promise<void>;
  /** The current Reading of `source/channel`, or the one `at` an earlier time. */
  reading(channel: string, options?: { at?: number | Date }): Reading;
  summary(channel: string, range: Range): Summary;
  report(options?: { knownAt?: number | Date }): Report;
  /** Closes the socket and frees the memory. */
  close(): void;
  addEventListener<K extends keyof Events>(
    type: K,
    listener: (event: CustomEvent<Events[K]>) => void,
    options?: AddEventListenerOptions | boolean,
  ): void;
  addEventListener(
    type: string,
    listener: EventListenerOrEventListenerObject | null,
    options?: AddEventListenerOptions | boolean,
  ): void;
}

/** What the user has chosen. Setting it changes only the keys that are present. */
export interface ViewState {
  range: Span | null;
  /** A duration such as `"1h"`, or `"all"`. */
  span: string | null;
  knownAt: number | null;
  timezone: string;
  search: string;
  compare: string[];
  /** A time in the chosen window. */
  window: number | null;
  table: boolean;
}

/** The attributes, each also a property. */
export interface Attributes {
  src: string | null;
  /** Ids separated by commas. */
  channels: string | null;
  channel: string | null;
  span: string | null;
  timezone: string | null;
  theme: "light" | "dark" | (string & {}) | null;
  min: string | number | null;
  max: string | number | null;
}

export type ElementEvents = { [K in keyof Events as `freshgate-${K}`]: CustomEvent<Events[K]> } & {
  "freshgate-view": CustomEvent<ViewState>;
};

export interface FreshgateElement extends HTMLElement, Attributes {
  feed: Feed | null;
  /** For the feed that `src` opens. */
  config: Config | undefined;
  /** `null` follows live. */
  get range(): Span | null;
  set range(range: Range | null);
  get knownAt(): number | null;
  set knownAt(time: number | Date | null);
  view: Partial<ViewState>;
  /** Resolves once pending changes are on the canvas. */
  readonly updateComplete: Promise<void>;
  toCSV(): string;
  toPNG(): Promise<Blob>;
}

export type WasmSource = string | URL | Response | BufferSource | WebAssembly.Module;

/** Says where the wasm is. Call it before the first element is connected or feed created. */
export function configure(options: { wasm: WasmSource }): void;

export const diagnostics: {
  /** The bytes that the wasm has allocated now. */
  liveBytes(): number;
  /** Stops the wasm as a panic would, to show what users would see. */
  simulateFailure(): void;
};

declare global {
  interface HTMLElementTagNameMap {
    "freshgate-dashboard": FreshgateElement;
    "freshgate-chart": FreshgateElement;
    "freshgate-windows": FreshgateElement;
    "freshgate-value": FreshgateElement;
  }
  interface GlobalEventHandlersEventMap extends ElementEvents {}
}
