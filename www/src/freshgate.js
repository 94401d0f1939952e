// The default entry. Bundlers recognise this form of URL and copy the file.
import { defineElements } from "./elements.js";
import { setWasmSource } from "./runtime.js";

export * from "./api.js";

setWasmSource(() => new URL("./freshgate.wasm", import.meta.url));
defineElements();
