// The custom-elements manifest, which editors read.
const described = (entries, more = () => ({})) =>
  Object.entries(entries).map(([name, description]) => ({ name, description, ...more(name) }));

const common = {
  src: 'A WebSocket address, or "demo".',
  config: "The configuration, as JSON.",
  timezone: "The IANA zone to show times in.",
  theme: '"light" or "dark". By default it follows the system.',
};
const span = { span: 'How much to show while live, such as "1h", or "all".' };
const charted = {
  ...span,
  channels: "Channel ids, separated by commas.",
  min: "Fixes the bottom of the y axis.",
  max: "Fixes the top of the y axis.",
};
const elements = {
  dashboard: ["Alerts, values, the readiness grid, charts and inspectors.", charted],
  chart: ["Channels on one time axis, with stale spans drawn as gaps.", charted],
  windows: ["Which sources have reported for each window.", span],
  value: ["One channel's Reading.", { channel: "The channel's id." }],
};
const fields = {
  feed: "A Feed to show in place of `src`.",
  range: "The period in view; null follows live.",
  knownAt: "A past moment to rewind to, or null.",
  view: "Everything that the user has chosen.",
  updateComplete: "Resolves once pending changes are on the canvas.",
};
const events = ["ready", "overdue", "unknown", "corrected", "revoked", "stale", "live", "view"];
const colours = [
  "background",
  "surface",
  "text",
  "muted",
  "grid",
  "line",
  "stale",
  "alarm",
  ...[1, 2, 3, 4, 5, 6, 7, 8].map((number) => `series-${number}`),
];
const parts = [
  "toolbar",
  "status",
  "banner",
  "alerts",
  "details",
  "tile",
  "reading",
  "chart",
  "legend",
  "plot",
  "tooltip",
  "windows",
  "verdict",
  "table",
  "cover",
];

const declarations = Object.entries(elements).map(([kind, [description, own]]) => ({
  kind: "class",
  name: `Freshgate${kind[0].toUpperCase()}${kind.slice(1)}`,
  tagName: `freshgate-${kind}`,
  customElement: true,
  description,
  attributes: described({ ...common, ...own }),
  members: [
    ...described(fields, () => ({ kind: "field" })),
    ...described({ toCSV: "The period as CSV.", toPNG: "The charts as a PNG." }, () => ({ kind: "method" })),
  ],
  events: events.map((type) => ({ name: `freshgate-${type}`, type: { text: "CustomEvent" } })),
  cssProperties: [...colours, "font", "chart-height"].map((name) => ({ name: `--freshgate-${name}` })),
  cssParts: parts.map((name) => ({ name })),
}));
const definitions = declarations.map(({ name, tagName }) => ({
  kind: "custom-element-definition",
  name: tagName,
  declaration: { name },
}));

export const manifest = {
  schemaVersion: "1.0.0",
  modules: [{ kind: "javascript-module", path: "www/dist/freshgate.js", declarations, exports: definitions }],
};
