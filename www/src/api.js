// What both entries export.
import { setWasmSource, working } from "./runtime.js";

export { Feed } from "./feed.js";

/** @param {{ wasm: import("../types/freshgate.js").WasmSource }} options */
export function configure({ wasm }) {
  setWasmSource(() => wasm);
}

export const diagnostics = {
  liveBytes: () => working().liveBytes(),
  simulateFailure() {
    try {
      working().simulateFailure();
    } catch {
      // The trap is the point.
    }
  },
};
