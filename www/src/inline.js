// The single-file entry. scripts/assemble.js fills in the wasm.
import { defineElements } from "./elements.js";
import { setWasmSource } from "./runtime.js";

export * from "./api.js";

setWasmSource(() => {
  const text = atob(WASM_BASE64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
});
defineElements();
