// The JSON that the Rust types read and write. tests/browser/types.test.js holds the two together.
// Times are epoch milliseconds.

export interface Span {
  from: number;
  to: number;
}

export type Quality = "good" | "uncertain" | "bad";
export type GapReason =
  "disconnected" | "bad-quality" | "clock-ahead" | "clock-reset" | "awaiting" | "source-silent" | "silent";
export type WindowState = "ready" | "settling" | "open" | "unknown" | "waiting" | "overdue";
export type Mode = "periodic" | "on-change" | "events";

export interface Reading {
  /** Null before the first usable observation, and for a bare event. */
  value: number | boolean | null;
  observedAt: number | null;
  state: "live" | "stale" | "unknown";
  /** Only while stale. */
  reason?: GapReason;
  /** That of the latest observation, usable or not. */
  quality: Quality;
  /** The device's own name for that quality, or `conflict`. */
  status?: string;
  /** Only where the history that would tell is not loaded. The state is then `unknown`. */
  notLoaded?: true;
}

export interface Gap {
  from: number;
  /** Null while the gap is open. */
  to: number | null;
  reason: GapReason;
  status?: string;
}

/** Each figure is of the loaded part of the range, and is null where no part is loaded. */
export interface Summary {
  count: number | null;
  min: number | null;
  max: number | null;
  /** Weighted by time, over trusted time only. */
  mean: number | null;
  /** The share of the range that is trusted. */
  coverage: number | null;
  closing: Reading;
  notLoaded: Span[];
}

export interface ChannelReport {
  id: string;
  mode: Mode;
  unit: string | null;
  intervalMs: number | null;
  inferred: boolean;
  intervalChanges: { from: number; intervalMs: number | null }[];
  stampedOnArrival: boolean;
  retired: boolean;
  reading: Reading;
  gaps: Gap[];
  filledLate: Span[];
  availability: number | null;
  counts: { stored: number; duplicates: number; conflicts: number; future: number; late: number; notLoaded: number };
  lateness: { p50Ms: number | null; p99Ms: number | null; allowanceMs: number; meanAllowanceMs: number };
}

/** One window, or a long run of empty ones that stand alike. */
export interface WindowReport {
  start: number;
  end: number;
  state: WindowState;
  readyAt: number | null;
  late: boolean;
  revision: number;
  missing: string[];
  /** The missing sources, then those whose delay exceeds the debounce, worst first. */
  heldBy: string[];
  lastSource: string | null;
  delayMs: number | null;
  /** `delayMs` is how long after the end its evidence was in, less any time that nobody listened. */
  sources: Record<string, { count: number; expected: number | null; delayMs: number | null }>;
}

export interface SourceReport {
  id: string;
  last: number;
  missing: number;
  pushedOut: number;
  delayP50Ms: number | null;
  delayP95Ms: number | null;
  clockAheadMs: number | null;
}

export interface Report {
  now: number;
  channels: ChannelReport[];
  windows: WindowReport[];
  sources: SourceReport[];
  rejected: number;
  rejections: { at: number | null; cause: string; excerpt: string }[];
  notices: string[];
  notLoaded: Span[];
}

export interface WindowEvent<Type> extends Pick<
  WindowReport,
  "start" | "end" | "revision" | "late" | "missing" | "heldBy" | "lastSource" | "delayMs"
> {
  type: Type;
  at: number;
}

export interface Events {
  ready: WindowEvent<"ready">;
  overdue: WindowEvent<"overdue">;
  unknown: WindowEvent<"unknown">;
  corrected: WindowEvent<"corrected">;
  revoked: WindowEvent<"revoked">;
  stale: { type: "stale"; at: number; channel: string; reason: GapReason };
  live: { type: "live"; at: number; channel: string };
}

/** A number and a unit, such as `"500ms"`, `"10s"` or `"1h"`. */
export type Duration = string;

/** The nearest of channel, source and top level wins. */
export interface Inherited {
  interval?: Duration;
  mode?: Mode;
  /** A multiple such as `"3x"`, or a duration. */
  stale?: string;
  /** `"auto"`, or a duration. */
  allowance?: string;
  /** What a second value for one time and revision means. */
  conflicts?: "uncertain" | "latest";
  /** Values with which a device says that it has none. They are bad quality. */
  invalid?: number[];
}

export interface Limits {
  low?: number;
  high?: number;
}

export interface ChannelConfig extends Inherited {
  until?: string;
  optional?: boolean;
  label?: string;
  unit?: string;
  limits?: Limits;
  scale?: Limits;
}

export interface SourceConfig extends Inherited {
  until?: string;
  heartbeat?: Duration;
  channels?: Record<string, ChannelConfig>;
}

/** Dotted paths into a message, or `=text` for a constant. */
export interface Mapping {
  each?: string;
  source?: string;
  channel?: string;
  time?: string;
  value?: string;
  quality?: string;
  received?: string;
  fields?: Record<string, string>;
}

export interface CsvConfig {
  separator?: string;
  decimal?: "." | ",";
  dates?: "day-first" | "month-first" | "year-first";
  /** How times are written, as for `strftime`, such as `"%d/%m/%Y %H:%M"`. */
  format?: string;
  date?: string;
  time?: string;
  source?: string;
  channel?: string;
  value?: string;
  quality?: string;
  received?: string;
  columns?: string[];
  missing?: string[];
  /** Which sheet of a workbook the command line reads. */
  sheet?: string;
}

export interface MqttConfig {
  topics?: string[];
  username?: string;
  password?: string;
  rebirth?: boolean;
}

export interface Config extends Inherited {
  window?: Duration;
  debounce?: Duration;
  deadline?: Duration;
  release?: "settled" | "first-complete";
  coverage?: number;
  skew?: Duration;
  required?: string[];
  timezone?: string;
  memory?: string;
  retention?: Duration;
  sources?: Record<string, SourceConfig>;
  dialect?: "opc-ua" | "opc-da" | "sparkplug" | "boolean";
  encoding?: string;
  mapping?: Mapping;
  csv?: CsvConfig;
  mqtt?: MqttConfig;
}
