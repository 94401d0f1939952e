// Loads the wasm module, lazily and once, and spreads the news if it fails.
import * as wasm from "../wasm/freshgate-web.js";

export { wasm };

/** @type {() => import("../types/freshgate.js").WasmSource} */
let locate;
/** @type {Promise<void> | undefined} */
let loading;
/** @type {Error | undefined} */
let failure;
/** @type {Set<(failure: Error) => void>} */
export const failureListeners = new Set();

/** @param {typeof locate} source */
export function setWasmSource(source) {
  if (loading)
    throw new Error("Freshgate's wasm is already loading; call configure() before the first element or feed.");
  locate = source;
}

/** @param {string} cause */
function fail(cause) {
  failure ??= new Error(cause);
  for (const listener of [...failureListeners]) listener(failure);
  return failure;
}

export const hasFailed = () => failure !== undefined;

/** The module, if it may still be called. */
export function working() {
  if (failure) throw failure;
  return wasm;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

async function instantiate() {
  let source = locate();
  if (typeof source === "string" || source instanceof URL) {
    const response = await fetch(source);
    if (!response.ok) throw new Error(`${response.url} gave status ${response.status}`);
    source = response;
  }
  await wasm.default({ module_or_path: source });
  wasm.onFailure((/** @type {string} */ cause) =>
    fail(`Freshgate has stopped, so nothing here is current. Reload the page. (${cause})`),
  );
}

export async function load() {
  loading ??= instantiate().catch((error) => {
    const advice = /unsafe-eval|Content Security|CSP/i.test(messageOf(error))
      ? "Add 'wasm-unsafe-eval' to script-src in this page's Content Security Policy."
      : "Serve freshgate.wasm beside freshgate.js, name its place with configure({ wasm }), or import freshgate/inline.";
    throw fail(`Freshgate could not load its WebAssembly. ${advice} (${messageOf(error)})`);
  });
  await loading;
  working();
}
